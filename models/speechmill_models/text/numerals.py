"""Roman numerals in English, which are a count, a ruler's number or a word by what is near."""

import regex

from speechmill_models.text import numbers
from speechmill_models.text.rules import Match, Rule, any_of
from speechmill_models.text.sentences import (
    OPENERS,
)

_ROMAN = r"(?=[IVXLC])C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})(?<=[IVXLC])(?!\w|-\p{Ll})"
_LABEL = any_of(
    """chapter part book volume vol. act scene canto section subsection article phase psalm title
    type stage class appendix table figure plate episode level""".split()  # noqa: SIM905
)
GIVEN_NAME = any_of(
    """Afonso Albert Alexander Alfonso Amenhotep Baldwin Benedict Boniface Carlos Casimir Catherine
    Charles Christian Clement Cleopatra Constantine Darius David Edward Elizabeth Emmanuel Felipe
    Ferdinand Francis Frederick George Gregory Gustav Gustavus Haakon Harald Harold Henri Henry
    Innocent Isabella Ivan James John Joseph Julius Justinian Leo Leopold Louis Ludwig Margaret
    Margrethe Mary Maximilian Mehmed Michael Murad Napoleon Nicholas Olaf Otto Paul Pedro Peter
    Philip Pius Ptolemy Rameses Ramesses Ramses Richard Robert Rudolf Selim Sixtus Stephen Suleiman
    Thomas Thutmose Abdullah Cyrus Duncan Hassan Malcolm Manuel Mohammed Vlad
    Urban Wilhelm William Xerxes""".split()  # noqa: SIM905
)
# In a novel, an I after one of these is the pronoun far more often than not.
_EVERYDAY_NAMES = frozenset(
    """Albert Christian David Duncan Harold Isabella John Joseph Malcolm Margaret Mary Michael Paul
    Peter Robert Stephen Thomas""".split()  # noqa: SIM905
)
# These are counted, as in Apollo eleven. After any other name, a numeral is a ruler's.
_THING = regex.compile(
    rf"(?i:{any_of(OPENERS)}|{_LABEL}s?|mark|mk|model|grade|group|tier|division|corps|legion|army"
    r"|number|lesson|letter|sonnet|rule|factor|schedule|annex|unit|step|round|page|verse|series|war"
    r"|apollo|gemini|saturn|titan|voyager|pioneer|vatican|rocky|bowl|trek|wars|fantasy|apple"
    r")|\p{Lu}+"
)
_RANK = "(?i:king|queen|pope|emperor|empress|tsar|czar|kaiser|sultan|pharaoh|prince|duke|shah)"
NAME = r"\p{Lu}[\p{L}\p{M}-]{1,20}"
_HAS_RANK = regex.compile(rf"(?<=\b{_RANK} (?:{NAME} )?)")
_IS_CITED = regex.compile(r"(?<=\b(?i:in|see|of|from) |[,(] ?)")
_HAS_ARTICLE = regex.compile(
    r"(?<=\b(?i:the|an?|this|that|first|last|every|which) (?:\p{Lu}\p{Ll}+ )?)"
)
# What shows that an I is the pronoun, before a name, after the I, or elsewhere in the sentence
_IS_SPOKEN_TO = regex.compile(
    r"(?<=(?:\b(?i:told|tell|tells|telling|ask|asked|assured?|promised?|showed|gave|reminded|warned"
    r"|informed|convinced|wrote|dear|oh|yes|no|well|the|an?|this),? "
    rf"|^\W{{0,3}}(?:With|To|For|From|Like|Unlike|Without|About|At) )(?:{_RANK} )?)"
)
_OF_THE_PRONOUN = regex.compile(
    r"['\u2019](?!s\b)|\.\.|[…—]|, too| (?:am|have|do|don|can|could|will|shall|love|think|know|want"
    r"|need|hope|wish|said|swear|beg|mean|never|remember|saw|knew)\b"
)
_FIRST_PERSON = regex.compile(rf"(?<!(?:{GIVEN_NAME}|(?i:war|{_LABEL})) )\bI\b|\b(?:[Mm]y|me)\b")
_NOT_A_VERB = regex.compile(
    r"$|['\u2019]s\b|(?!\.\.|, too)[.,;:!?)”]"
    r"| (?:[^\p{Ll}\s]|(?:of|and|or|is|has|in|to|on|at|by|for|from|with|the|who)\b)"
)
_ROYAL = regex.compile(
    rf"\b(?:{_RANK}|reign|rul(?:ed|er)|throne|crown|dynast|succe(?:ed|ssor))|\d{{3}}|[IVX]{{2}}"
)
_REACH = 200
_INITIAL = regex.compile(rf"\. (?!{any_of(OPENERS)}\b)\p{{Lu}}")


def _labelled(found: Match) -> str | None:
    label, numeral, text = found[1], found[2], found.string
    if numeral == "I":
        is_pronoun = not _NOT_A_VERB.match(text, found.end()) and (
            not label[0].isupper()
            or _HAS_ARTICLE.match(text, found.start())
            or _OF_THE_PRONOUN.match(text, found.end())
        )
        if is_pronoun or (label[0].islower() and not _IS_CITED.match(text, found.start())):
            return None
    if numeral in ("L", "C", "X") and label.lower() not in ("chapter", "canto", "psalm", "book"):
        return None if numeral != "X" or label.lower() in ("type", "class") else f"{label} ten"
    return f"{label} {numbers.cardinal(numbers.roman(numeral))}"


def _ruler(found: Match) -> str | None:
    name, numeral, text = found["name"], found["numeral"], found.string
    has_rank = _HAS_RANK.match(text, found.start())
    around = max(0, found.start() - _REACH), found.end() + _REACH
    is_ruler = has_rank or found["known"] or (len(numeral) > 1 and not _THING.fullmatch(name))
    if not is_ruler or numbers.roman(numeral) > 30 or f"{name} {numeral}" == "Malcolm X":
        return None
    if len(numeral) == 1 and not has_rank and _INITIAL.match(text, found.end()):
        return None
    if numeral == "I" and not _NOT_A_VERB.match(text, found.end()):
        is_pronoun = _OF_THE_PRONOUN.match(text, found.end()) or _FIRST_PERSON.search(text, *around)
        is_everyday = name in _EVERYDAY_NAMES and not _ROYAL.search(text, *around)
        if _IS_SPOKEN_TO.match(text, found.start()) or (
            (is_pronoun or is_everyday) and not has_rank
        ):
            return None
    return f"{name} the {numbers.ordinal(numbers.roman(numeral))}"


NUMERALS = (
    Rule(rf"\b((?i:{_LABEL})) ({_ROMAN})", _labelled),
    Rule(
        r"\b(?:WW ?|(?<!\b(?i:first|second|third) )(?i:World War ))(?:(I|1)|II|2)\b",
        lambda m: f"World War {'one' if m[1] else 'two'}",
    ),
    Rule(
        rf"\b(?P<name>(?=\p{{Lu}})(?P<known>(?i:{GIVEN_NAME}))|{NAME}) (?P<numeral>{_ROMAN})",
        _ruler,
    ),
    Rule(
        rf"(?<=\b(?:{GIVEN_NAME}|Mr\.?) (?:\p{{Lu}}\. |{NAME} )?{NAME},? )(?:III?|IV)\b",
        lambda m: f"the {numbers.ordinal(numbers.roman(m[0]))}",
    ),
    Rule(
        rf"^(?=[IVX]\.?$|[IVXL]{{2,9}}\.?$|(?!L\.)[IVXL]{{1,9}}[.:] \p{{Lu}}[^.]{{0,80}}$){_ROMAN}",
        lambda m: numbers.cardinal(numbers.roman(m[0])),
    ),
)

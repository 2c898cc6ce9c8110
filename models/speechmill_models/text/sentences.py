"""Find where a paragraph's sentences end."""

from collections.abc import Iterator

import regex

from speechmill_models.text.markup import HIDDEN

# Each comes before a name.
TITLES = frozenset(
    """Mr Mrs Ms Messrs Dr Prof Rev Hon Gen Col Capt Lt Sgt Maj Cmdr Adm Gov Sen Rep Pres Fr Mt
    Mme Mlle MM Sra Srta Dra Sig Dott Hr""".split()  # noqa: SIM905
)
SHORT_FORMS = {
    **{"mr": "mister", "mrs": "missus", "ms": "miz", "dr": "doctor", "prof": "professor"},
    **{"capt": "captain", "lt": "lieutenant", "sgt": "sergeant", "col": "colonel"},
    **{"gen": "general", "gov": "governor", "sen": "senator", "rev": "reverend", "mt": "mount"},
    **{"st": "saint", "jr": "junior", "vs": "versus", "etc": "et cetera"},
}
_LEADING = {"vs", "cf", "viz", "e.g", "i.e", "z.b", "bzw", "vgl", "d.h", "p.ej"}
_BEFORE_A_NUMBER = frozenset(
    """no nos nr p pp vol vols fig figs ch chap sec art eq op ca approx abs tel ext apt ste rm hwy
    rte jan feb mar apr jun jul aug sep sept oct nov dec""".split()  # noqa: SIM905
)
# These end a sentence only if what follows looks like the start of one.
_SHORTENED = frozenset(
    """st jr sr inc ltd co corp bros etc al ave rd blvd ln ct pl sq ste drs dept univ esq ft lb
    lbs oz ph.d usw ed eds ул им см стр""".split()  # noqa: SIM905
)
OPENERS = frozenset(
    """A After All An And As At But By For He Her His How However I If In It Its My No Nobody Not
    Now On Our She So That The Their Then There These They This Those We What When Where Who Why
    Yes Yet You Das Dann Der Die Er Es Ich Sie Wir Elle Il Je""".split()  # noqa: SIM905
)
# What shows that the St. or Dr. after it is a street: a number, a preposition or a usual name
_NO_STREET = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|\w{3,6}day|Christmas|Easter|Mount|Mont|Port|Rue|Place|Bury|Lord|Lady|Sir|Mrs?|Miss|[AP]M)\b"
)
_NAME = rf"(?!{_NO_STREET})\p{{Lu}}[\p{{L}}.'\u2019]{{0,20}}"
STREET_NAME = (
    r"(?:(?<![\d,.]|\b(?i:in|by|since|until|after|before) (?=\d{4}))\b\d{1,5}[A-Za-z]?"
    rf"(?: {_NAME}){{1,3}}|\b(?i:on|onto|down|along|up|off)(?: {_NAME}){{1,2}}"
    r"|(?<!\b(?i:on|the) (?=\d+\w\w Dr))\b\d{1,3}(?:st|nd|rd|th)"
    r"|\b(?:Main|High|Wall|Fleet|Downing))"
)
# What may follow it within the same name or address
STREET_ENDING = "(?:[NS][EW]|Apt|Suite|Ste|Station|Bridge|Journal|Market|School|Hotel|Tunnel|Exit)"
_DOTTED_ORDINALS = {"cs", "da", "de", "et", "fi", "hr", "hu", "is", "lv", "no", "pl", "sk", "sl"}

_STOP = regex.compile(
    r"(?P<stop>(?:[\p{STerm}…\u037e]| \.(?!\w))++)"
    rf"(?P<close>(?:[\p{{Pe}}\p{{Pf}}*_{HIDDEN}]|[\"'“\u2018«](?=[ {HIDDEN}]|$)"
    rf"| (?:»|{HIDDEN}++)(?= |$))*+)(?P<gap> ?)"
)
_LAST_WORD = regex.compile(r"(?r)[\p{L}\p{M}\d.'\u2019]*")
_NEXT_WORD = regex.compile(r"[^\p{L}\d]{0,4}([\p{L}\d]{0,20})(\.?)")
_INITIALS = regex.compile(r"(?:\p{L}\.)+\p{L}|\p{Lu}")
_IN_A_STREET = regex.compile(rf"(?<={STREET_NAME} (?:St|Dr))")
_AFTER_THE = regex.compile(r"(?<=\b[Tt]he \S{1,20} \w\w)")
_AFTER_A_NAME = regex.compile(r"(?<=\p{Ll} \p{Lu}\p{L}{1,20} Dr)")
_SHILLINGS = regex.compile(r"\d\d?s \d\d?d")
_LIST_MARK = regex.compile(rf"[{HIDDEN} ]*+(?:[\d.]{{1,8}}|[IVX]{{1,5}}|[a-z])")
_SPEECH_TAG = regex.compile(
    r"(?:\p{Lu}[\p{L}.]{0,20} ){1,2}(?:said|asked|cried|shouted|replied|whispered|called|exclaimed)"
    r"(?:[.,;]| \p{Ll}+ly\b)|と|って"
)


def sentences(paragraph: str, language: str | None) -> Iterator[str]:
    start, has_capitals = 0, not paragraph.islower()
    for stop in _STOP.finditer(paragraph):
        if stop.end() < len(paragraph) and _ends(stop, start, has_capitals, language):
            yield paragraph[start : stop.end()].rstrip()
            start = stop.end()
    yield paragraph[start:]


def _ends(stop: regex.Match[str], start: int, has_capitals: bool, language: str | None) -> bool:
    text, marks = stop.string, stop["stop"]
    after = _NEXT_WORD.match(text, stop.end())
    before = _LAST_WORD.match(text, max(start, stop.start() - 20), stop.start())
    assert after
    assert before
    word, following = before[0].lstrip("'\u2019"), after[1]
    if stop.start() == start or (
        stop["close"] and marks != "." and _SPEECH_TAG.match(text, stop.end())
    ):
        return False
    if not stop["gap"]:  # only the stops of unspaced scripts do without one
        is_decimal = marks == "\uff0e" and following[:1].isdecimal()
        is_wide = marks[-1] not in ".!?…" or (marks[-1] in "!?" and text[stop.end()] >= "\u3040")
        return is_wide and not is_decimal
    is_ellipsis = marks.endswith(("..", "…", ". ."))
    if following[:1].islower() and (has_capitals or stop["close"] or is_ellipsis):
        return False
    if is_ellipsis:
        return following != "I"
    if marks != "." or stop["close"]:
        return True
    if _IN_A_STREET.match(text, stop.start()):
        if _AFTER_THE.match(text, stop.start()):  # as in "the Main St. Diner"
            return following in OPENERS
        return not regex.fullmatch(rf"{STREET_ENDING}|[NSEW]|\d+", following)
    if _AFTER_A_NAME.match(text, stop.start()) and following in OPENERS and not after[2]:
        return True
    if (
        word in TITLES
        or (word.title() in TITLES and word != "MS" and (word.isupper() or not has_capitals))
        or word.lower() in _LEADING
    ):
        return False
    if _LIST_MARK.fullmatch(text, start, stop.start()):
        return False
    if word.lower() in _BEFORE_A_NUMBER and regex.match(r"\d|[IVX]{2}", following):
        return False
    if _SHILLINGS.fullmatch(f"{word} {following}"):
        return False
    is_ordinal = language in _DOTTED_ORDINALS and word.isdecimal() and len(word) < 3
    if word == "I" and text[max(0, stop.start() - 3)].islower() and not after[2]:
        return True
    if is_ordinal or word.lower() in _SHORTENED or _INITIALS.fullmatch(word):
        return following in OPENERS and not (after[2] and len(following) == 1)
    return True

"""How much it would disturb a reader if a line ended between two pieces of text."""

from enum import IntEnum

import regex

from speechmill.formats.subtitles.scripts import NO_END, NO_START, UNSPACED


class Break(IntEnum):
    """The values are costs, on the scale of those in `layout`."""

    SENTENCE = 0
    CLAUSE = 2
    PAUSE = 4  # in the speech, or the end of a segment
    BEFORE_CLAUSE = 5
    BEFORE_PHRASE = 7
    WORD = 10
    BOUND = 20  # after an article, a preposition or a title
    INSIDE_WORD = 40
    FORBIDDEN = 1000  # taken only if the text could not be shown otherwise


def _by_language(**lists: str) -> dict[str, frozenset[str]]:
    return {language: frozenset(words.split()) for language, words in lists.items()}


# Other languages go by punctuation and pauses alone.
_CONJUNCTIONS = _by_language(
    en="and but or nor because although though while when where which who whom whose if unless "
    "until whether that",
    de="und aber oder denn sondern weil dass obwohl wenn während ob",
    es="y e pero o porque aunque cuando donde mientras si que",
    fr="et mais ou car parce lorsque quand où si qui que dont",
    it="e ma o perché quando dove mentre se che",
    nl="en maar of want omdat hoewel wanneer terwijl dat",
    pt="e mas ou porque embora quando onde enquanto que",
    ru="и но или а потому хотя когда где если что чтобы",  # noqa: RUF001
)
_PREPOSITIONS = _by_language(
    en="of to in on at by for from with without into upon as than between during through under "
    "about after before against among",
    de="in im an am auf aus bei beim mit nach von vom zu zum zur für durch gegen ohne um über "
    "unter als",
    es="a al de del en con sin por para entre sobre desde hasta como",
    fr="à au aux de du en dans avec sans par pour sur sous entre chez comme",
    it="a al alla di del della da dal in nel nella con su per tra fra come",
    nl="in op aan bij met naar van voor door over uit om te als",
    pt="ao à de do da dos das em no na nos nas com sem por pelo pela para entre sobre como",
    ru="в на с к по из от до за для без при о об у",  # noqa: RUF001
)
_DETERMINERS = _by_language(
    en="a an the my your his its our their every very i",
    de="der die das den dem des ein eine einen einem einer eines kein keine mein meine seine ihre",
    es="el la los las un una unos unas mi tu su sus se muy",
    fr="le la les des un une mon ma mes son sa ses leur leurs ce cet cette ces je ne se très",
    it="il lo la i gli le un uno una si",
    nl="de het een mijn onze hun",
    pt="o a os as um uma seu sua seus suas meu minha",
)
_NONE: frozenset[str] = frozenset()
_CLOSERS = r"[\p{Pe}\p{Pf}\p{Pi}\"' ]*$"
_SENTENCE_END = regex.compile(rf"(?r)[\p{{Sentence_Terminal}}…།]{_CLOSERS}")
_CLAUSE_END = regex.compile(rf"(?r)(?:[\p{{Terminal_Punctuation}}\p{{Pe}}—–]|--| -){_CLOSERS}")  # noqa: RUF001
_ABBREVIATION = regex.compile(
    r"\W*(?:Mrs?|Ms|Dra?|Prof|St|Mt|Sra?|Srta|Mme|Mlle|Hr|Fr|Nr|Gen|Capt|Rev|vs|ca|bzw"
    r"|(?!I\.)\p{Lu}|(?:\p{L}\.)+\p{L})\."
)
_GERMAN_ORDINAL = regex.compile(r"\d{1,2}\.")
_CHINESE_PARTICLES = tuple("的地得了着著过過们們吗嗎呢吧")
_CHINESE_LEADS = ("和", "与", "與", "或", "但", "而", "因为", "因為", "所以", "如果", "在", "是")
_JAPANESE_TOPICS = ("は", "が", "て", "で", "ら", "ど", "も")


def between(before: str, after: str, language: str, *, is_spaced: bool) -> Break:
    if not (before[-1].isalnum() and after[0].isascii() and after[0].isalpha()):
        # After a space, such a mark may well open a word: .5, 'tis, or German's quotation marks.
        if NO_START.match(after) and (UNSPACED.search(before + after) or len(after) == 1):
            return Break.FORBIDDEN
        if (marked := _by_punctuation(before, after, language)) is not None:
            return marked
    if not (before.isascii() and after.isascii()) and UNSPACED.search(before[-1] + after[0]):
        is_gap = is_spaced and UNSPACED.match(before[-1]) and UNSPACED.match(after)
        return Break.PAUSE if is_gap else _unspaced(before, after, language)
    first, second = before.lower(), after.lower()
    conjunctions, prepositions = (t.get(language, _NONE) for t in (_CONJUNCTIONS, _PREPOSITIONS))
    if first in _DETERMINERS.get(language, _NONE) or first in prepositions or first in conjunctions:
        return Break.BOUND
    if second in conjunctions:
        return Break.BEFORE_CLAUSE
    if second in prepositions and second != "of":
        return Break.BEFORE_PHRASE
    is_name = before[0].isupper() and after[0].isupper() and language != "de"
    return Break.BOUND if before.isdigit() or is_name else Break.WORD


def _by_punctuation(before: str, after: str, language: str) -> Break | None:
    if _SENTENCE_END.search(before):
        is_ordinal = language == "de" and _GERMAN_ORDINAL.fullmatch(before)
        if is_ordinal or _ABBREVIATION.fullmatch(before):
            return Break.BOUND
        return Break.CLAUSE if after[0].islower() else Break.SENTENCE
    if _CLAUSE_END.search(before):
        return Break.CLAUSE
    return Break.BOUND if NO_END.match(before[-1]) and not before[-1].isalpha() else None


def _unspaced(before: str, after: str, language: str) -> Break:
    if language == "ja":
        if before.endswith(_JAPANESE_TOPICS):
            return Break.BEFORE_PHRASE
        return Break.BOUND if before.endswith("の") else Break.WORD
    if after in _CHINESE_PARTICLES or before in _CHINESE_LEADS:
        return Break.BOUND
    is_edge = after in _CHINESE_LEADS or before.endswith(_CHINESE_PARTICLES)
    return Break.BEFORE_PHRASE if is_edge else Break.WORD

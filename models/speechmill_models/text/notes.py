"""Find the marks of footnotes and citations, which a reader passes over."""

from collections.abc import Iterator

import regex

from speechmill_models.text.numbers import UNITS
from speechmill_models.text.rules import Match, any_of

_RAISED = "[⁰¹²³⁴⁵⁶⁷⁸⁹]"
_AFTER_PROSE = r"(?:[.,;:!?…”\u2019»]|\S\")"
_REFERENCES = r"\[[1-9]\d{0,2}(?:[-\u2013,]\ ?\d{1,3}){0,9}\]"
_REFERRING = (
    r"in|see|of|by|and|or|from|to|with|cf\.|refs?\.|references?|notes?|is|press|list|array|range"
    r"|interval"
)
_MARK = regex.compile(
    rf"""(?=[\[1-9†‡*⁽ᵃᵇᶜᵈᵉᶠ{_RAISED}])(?:\[\^[^\]\s]{{1,50}}\](?:(?<=^\S{{1,53}}):)?
    | \[(?:[*†‡]{{1,3}}|(?i:note|fn|nb)\ ?\d{{1,3}}|citation\ needed)\]
    | (?<={_AFTER_PROSE}|[)\]\d%\p{{M}}]|\p{{L}}\p{{L}}){_REFERENCES}(?![(\w])
    | (?<={_AFTER_PROSE}|\])\[[a-z]\](?![(\w])
    # Where a sentence refers to it, as in "see [12]", it is a word of that sentence.
    | (?=\[)(?<=^(?=\S{{3,5}}\ )|[\w.,;:!?)\"”{_RAISED}]\ )
      (?<!\b(?i:{_REFERRING})\ |\],\ )
      (?:(?<=^|\p{{Lu}}\p{{Ll}}+\ |al\.\ )|(?![^\]]{{1,50}}\]\ \p{{Ll}})){_REFERENCES}(?![(\w])
    # As text that was copied from a page has them: "the mills.12 It fell"
    | (?<=\b\p{{Ll}}{{4,30}}[.!?][\"”]?)[1-9]\d{{0,2}}(?=\ \p{{Lu}}|$)
    | (?<=\w|{_AFTER_PROSE})[†‡]{{1,3}}(?!\w) | ^[†‡]{{1,3}}(?=\ ?\p{{L}})
    | (?<=\w{_AFTER_PROSE}{{1,2}})(?:\*{{1,3}}|[ᵃᵇᶜᵈᵉᶠ])(?!\S)
    | (?P<raised>⁽?{_RAISED}++(?:[,\u2013-]{_RAISED}++){{0,9}}⁾?))""",
    regex.VERBOSE | regex.V1,
)
# What a power stands on: a unit, a function, a variable, a small number, or a bracketed formula
_BASE = regex.compile(
    rf"""(?<=⁻
    | (?<![\p{{L}}'\u2019])(?:{any_of(UNITS)}|\d\ ?in|sin|cos|tan|log
        |(?!I|am|an|as|at|be|by|do|go|he|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we)
        [\p{{Latin}}\p{{Greek}}]{{1,2}}(?<!\p{{Lu}}\p{{L}}))(?<!%)
    | (?<![\d\p{{Sc}}.,:])(?:\d{{1,2}}(?:\.\d{{1,9}})?|100)
    | \((?:(?!\p{{L}}{{4}}|\d{{4}})[^()]){{1,40}}(?<!\bp+\.\ ?\d+)\))""",
    regex.VERBOSE | regex.V1,
)
# An isotope, the top of a fraction, or an ion's charge
_IN_A_FORMULA = regex.compile(
    r"\p{Lu}\p{Ll}?\b(?<!\b[AI]|[HW]e|I[nt]|A[st]|No|Mr)|[/\u2044][₀-₉\d]|[⁺⁻]"
)


def note_marks(paragraph: str) -> Iterator[tuple[int, int]]:
    """The span of each."""
    return (found.span() for found in _MARK.finditer(paragraph) if not _has_meaning(found))


def _has_meaning(found: Match) -> bool:
    if not found["raised"]:
        return False
    text, (start, end) = found.string, found.span()
    return bool(_BASE.match(text, start) or _IN_A_FORMULA.match(text, end))

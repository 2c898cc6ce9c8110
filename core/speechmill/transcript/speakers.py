"""What users say about speakers: how many there are, and what they are called."""

import re
from collections.abc import Iterable
from string import ascii_uppercase
from unicodedata import normalize

MAX_SPEAKERS, MAX_NAME_CHARACTERS = 100, 60
_COUNT = re.compile(r"([0-9]{1,9})(?:\s*(?:[-\u2010-\u2015]|\.\.|to)\s*([0-9]{1,9}))?")
_SEPARATOR = re.compile(r"[,;\t\u3001\uff0c]|\r?\n")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def speaker_id(number: int) -> str:
    """A to Z, and then AA, as a spreadsheet names its columns."""
    earlier, last = divmod(number, len(ascii_uppercase))
    return (speaker_id(earlier - 1) if earlier else "") + ascii_uppercase[last]


def counts_of(text: str | None) -> range:
    """The numbers of speakers that N or MIN-MAX allows. Raises ValueError."""
    if not text:
        return range(1, MAX_SPEAKERS + 1)
    if not (match := _COUNT.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is neither a number, such as 2, nor a range, such as 2-4")
    least, most = int(match[1]), int(match[2] or match[1])
    if not 1 <= least <= most <= MAX_SPEAKERS:
        raise ValueError(f"it must be from 1 to {MAX_SPEAKERS}, with the lower number first")
    return range(least, most + 1)


def speaker_name(text: str) -> str:
    """One line. Raises ValueError."""
    name = " ".join(_CONTROL.sub(" ", normalize("NFC", text)).split())
    if len(name) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a speaker's name has at most {MAX_NAME_CHARACTERS} characters")
    return name


def channel_names(given: str | Iterable[str]) -> list[str]:
    """In the order of the channels. An empty one leaves its channel unnamed."""
    names = list(map(speaker_name, _SEPARATOR.split(given) if isinstance(given, str) else given))
    while names and not names[-1]:
        names.pop()
    if len(names) > MAX_SPEAKERS:
        raise ValueError(f"it has {len(names):,} names; the limit is {MAX_SPEAKERS}")
    return names

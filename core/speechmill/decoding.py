"""What is said about bytes that are not the text they should be."""

import codecs
from contextlib import suppress

import webencodings

_NEAR_BYTES = 20
_ALIASES = {"cp932": "shift_jis", "cp949": "euc-kr", "cp950": "big5", "mac-roman": "macintosh"}


def encoding_name(label: str | None) -> str | None:
    """None for UTF-8. Raises ValueError."""
    if not (label := (label or "").strip()):
        return None
    spellings = [label]
    with suppress(LookupError):
        name = codecs.lookup(label).name.removesuffix("-sig").replace("_", "-")
        spellings.append(_ALIASES.get(name, name))
    found = next(filter(None, map(webencodings.lookup, spellings)), None)
    if not found or found.name == "replacement":
        raise ValueError(f"{label!r} is not supported: give an encoding such as windows-1252")
    return None if found.name == "utf-8" else str(found.name)


def undecodable(error: UnicodeDecodeError, encoding: str | None) -> str:
    """Follows the name of what was read."""
    near = error.object[max(0, error.start - _NEAR_BYTES) : error.end + _NEAR_BYTES]
    return (
        f"is not {encoding or 'UTF-8'} text, near {readable(near)}. Save it as UTF-8, or name its "
        "encoding with --encoding: in western countries, Excel's CSV and Notepad's ANSI are "
        "windows-1252"
    )


def readable(data: bytes) -> str:
    """As text if most of it is text, and otherwise as hexadecimal."""
    text = "".join(
        c if c.isprintable() else " " if c in "\t\r\n" else "\ufffd"
        for c in data.decode(errors="replace")
    )
    return f'"{text}"' if 2 * text.count("\ufffd") < len(text) else f"the bytes {data.hex(' ')}"

"""Read the text that a job is to speak."""

import os
import re
from typing import BinaryIO

import webencodings

from speechmill.decoding import readable, undecodable
from speechmill.errors import ErrorCode, JobError
from speechmill.transcript.speech import MAX_CHARACTERS

_DEFAULTS = "save it as plain text in UTF-8"
# These are text too, but their markup would be read aloud.
_DOCUMENT = re.compile(r"\s*(%PDF-|\{\\rtf|<\?xml|<!doctype html|<html)", re.IGNORECASE)


def check_size(file: BinaryIO) -> None:
    if os.fstat(file.fileno()).st_size > 4 * MAX_CHARACTERS:
        raise _too_long()


def read_text(file: BinaryIO, encoding: str | None = None) -> str:
    file.seek(0)
    data = file.read()
    try:
        text: str = webencodings.decode(data, encoding or "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise JobError(ErrorCode.NOT_TEXT, f"this {undecodable(error, encoding)}") from error
    if "\0" in text or _DOCUMENT.match(text):
        message = f"this is not plain text; it begins with {readable(data[:16])}: {_DEFAULTS}"
        raise JobError(ErrorCode.NOT_TEXT, message)
    if not text.strip():
        raise JobError(ErrorCode.EMPTY_FILE, "the file holds no text")
    if len(text) > MAX_CHARACTERS:
        raise _too_long()
    return text


def _too_long() -> JobError:
    message = f"a text has at most {MAX_CHARACTERS:,} characters: split it into several files"
    return JobError(ErrorCode.TOO_LONG, message)

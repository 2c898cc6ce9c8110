"""Turn flags and settings into checked values, or into an error that names the wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from speechmill.errors import UsageError
from speechmill.formats.table import (
    AUDIO_FORMATS,
    FORMATS,
    TEXT_FORMATS,
    FormatName,
)
from speechmill.settings import Settings
from speechmill_models.hardware import check_names

_OptionsT = TypeVar("_OptionsT", bound=BaseModel)


def settings(**flags: str | bool | None) -> Settings:
    given: dict[str, Any] = {name: value for name, value in flags.items() if value}
    try:
        chosen = Settings(**given)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"SPEECHMILL_{name.upper()}") from None
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read .env, which must be UTF-8 text: {error}") from None
    check_names(chosen.device, chosen.precision)
    return chosen


def checked(form: type[_OptionsT], flags: dict[str, Any]) -> _OptionsT:
    try:
        return form(**flags)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"--{name.replace('_', '-')}") from None


def format_names(text: str | None, kind: str = "transcribe") -> list[FormatName]:
    is_speech = kind == "synthesize"
    known = FORMATS if is_speech else TEXT_FORMATS
    usual = "wav" if is_speech else "txt"
    names = set(re.findall(r"[^\s,;.]+", usual if text is None else text.lower()))
    if unknown := names - {"all", *known}:
        raise UsageError(f"unknown format {min(unknown)!r}: use {', '.join(known)} or all")
    names |= {"json", "wav"} if names.isdisjoint(AUDIO_FORMATS) else {"json"}
    return [name for name in known if names & {name, "all"}]


def local_timezone() -> str:
    from tzlocal import get_localzone_name

    with suppress(LookupError, ValueError, OSError):
        if name := get_localzone_name():
            return name
    raise UsageError("this machine's time zone has no name: give --timezone, such as Europe/Berlin")


def _wrong(error: ValidationError, label: Callable[[str], str]) -> UsageError:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ")
    return UsageError(f"{label(str(first['loc'][0]))}: {reason}")

"""Turn flags and settings into checked values, or into an error that names the wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from speechmill.errors import UsageError
from speechmill.schemas.requests import AnyFormat, AudioFormat, Format
from speechmill.settings import Settings
from speechmill.transcript.options import Options, SpeechOptions
from speechmill_models.hardware import check_names

_OptionsT = TypeVar("_OptionsT", Options, SpeechOptions)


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


def options(**flags: Any) -> Options:
    return _checked(Options, flags)


def speech_options(**flags: Any) -> SpeechOptions:
    return _checked(SpeechOptions, flags)


def _checked(form: type[_OptionsT], flags: dict[str, Any]) -> _OptionsT:
    try:
        return form(**flags)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"--{name.replace('_', '-')}") from None


def format_names(text: str | None, kind: str = "transcribe") -> list[AnyFormat]:
    is_speech, sounds = kind == "synthesize", get_args(AudioFormat)
    known: tuple[AnyFormat, ...] = get_args(AnyFormat if is_speech else Format)
    usual = "wav" if is_speech else "txt"
    names = set(re.findall(r"[^\s,;.]+", usual if text is None else text.lower()))
    if unknown := names - {"all", *known}:
        raise UsageError(f"unknown format {min(unknown)!r}: use {', '.join(known)} or all")
    names |= {"json", "wav"} if names.isdisjoint(sounds) else {"json"}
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

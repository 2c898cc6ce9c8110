"""Turn flags and settings into checked values, or into an error that names the wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args

from pydantic import ValidationError

from speechmill.errors import UsageError
from speechmill.recipe import Options
from speechmill.schemas import Format
from speechmill.settings import Settings
from speechmill_models.hardware import check_names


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
    try:
        return Options(**flags)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"--{name.replace('_', '-')}") from None


def format_names(text: str) -> list[Format]:
    known: tuple[Format, ...] = get_args(Format)
    names = set(re.findall(r"[^\s,;.]+", text.lower()))
    if unknown := names - {"all", *known}:
        raise UsageError(f"unknown format {min(unknown)!r}: use {', '.join(known)} or all")
    return [name for name in known if names & {name, "all"} or name == "json"]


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

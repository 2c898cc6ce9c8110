"""Give a command a flag for each option of a job, from the option's declaration."""

import os
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import typer
import webencodings
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from speechmill.decoding import encoding_name, undecodable
from speechmill.errors import UsageError
from speechmill.locations import has_scheme
from speechmill.transcript.options import is_place, shown
from speechmill_cli.exits import exiting

_MAX_LIST_BYTES = 4 << 20

Command = Callable[..., None]


class _Flag(NamedTuple):
    option: str
    parameter: Parameter
    choice: str | None = None  # as --translate sets the task


def with_options(
    *forms: type[BaseModel],
    without: Collection[str] = (),
    may_reset: bool = False,
    renamed: Mapping[str, str] = {},
) -> Callable[[Command], Command]:
    """The command's parameter `options` gets those that were given, not yet checked.

    With `may_reset`, a switch can be turned off, and an empty text gives None.
    """
    fields: dict[str, FieldInfo] = {}
    for form in forms:
        fields |= {name: field for name, field in form.model_fields.items() if name not in fields}
    left_out = {"format", "formats", *without}
    flags = [
        flag
        for name, field in fields.items()
        if name not in left_out
        for flag in _flags(name, renamed.get(name, name), field, may_reset)
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            values = [(flag, given.pop(flag.parameter.name)) for flag in flags]
            with exiting(advice=""):
                options = {f.option: _value(f, v) for f, v in values if v is not None}
                for listed in filter(options.get, ("vocabulary", "lexicon")):
                    options[listed] = _text_of(
                        f"--{listed}", options[listed], options.get("encoding")
                    )
            kept = {name: v for name, v in options.items() if may_reset or v is not None}
            command(**given, options=kept)

        own = [each for name, each in signature(command).parameters.items() if name != "options"]
        parameters = [*own, *(flag.parameter for flag in flags)]
        with_flags.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _flags(option: str, spelling: str, field: FieldInfo, may_reset: bool) -> list[_Flag]:
    how = shown(field)

    def parameter(name: str, kind: Any) -> Parameter:
        word = name.replace("_", "-")
        flag = typer.Option(
            f"--{word}/--no-{word}" if kind is bool and may_reset else f"--{word}",
            help=field.description or (field.title and f"{field.title}."),
            metavar=how.metavar,
            show_default=how.unset or False,
            rich_help_panel=how.panel,
        )
        annotation = Annotated[kind | None, flag]
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    if get_origin(field.annotation) is Literal:
        choices = [each for each in get_args(field.annotation) if each != field.default]
        return [_Flag(option, parameter(choice, bool), choice) for choice in choices]
    kinds = {field.annotation, *get_args(field.annotation)}
    typed = [bool] if may_reset else [bool, int, float]  # only a text can be empty
    return [_Flag(option, parameter(spelling, next((k for k in typed if k in kinds), str)))]


def _value(flag: _Flag, given: Any) -> Any:
    if flag.choice:
        return flag.choice if given else None
    if given == "":
        return None
    return _voice(given) if flag.option == "voice" else given


def _voice(voice: str) -> str:
    """A voice that is a file here gets its whole path."""
    if not has_scheme(voice) and (is_place(voice) or os.path.isdir(voice)):  # noqa: PTH112
        return os.path.abspath(os.path.expanduser(voice))  # noqa: PTH100, PTH111
    return voice


def _text_of(flag: str, name: str, label: str | None = None) -> str:
    try:
        with Path(name).expanduser().open("rb") as file:
            data = file.read(_MAX_LIST_BYTES + 1)
        if len(data) > _MAX_LIST_BYTES:
            raise UsageError(f"{flag}: {name} is over {_MAX_LIST_BYTES >> 20} MiB")
        text: str = webencodings.decode(
            data, (encoding := encoding_name(label)) or "utf-8", errors="strict"
        )[0]
    except OSError as error:
        raise UsageError(f"{flag}: cannot read the file {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{flag}: {name} {undecodable(error, encoding)}") from None
    except ValueError as error:
        raise UsageError(f"--encoding: {error}") from None
    if "\0" in text:
        raise UsageError(f"{flag}: save {name} as plain text in UTF-8, with one entry a line")
    return text

"""What the dashboard's forms are built from: the declared options and the table of formats."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from speechmill.formats.table import AUDIO_FORMATS, TEXT_FORMATS
from speechmill.transcript.options import Options, SpeechOptions, shown


class FormOption(BaseModel):
    name: str
    title: str
    description: str | None
    type: str
    default: JsonValue
    choices: list[str]
    minimum: float | None
    maximum: float | None
    form: Literal["main", "more"] | None
    unset: str
    is_long: bool


class Forms(BaseModel):
    options: dict[str, list[FormOption]]  # by kind of job
    text_formats: dict[str, str]  # each one's title
    audio_formats: dict[str, str]


def forms() -> Forms:
    return Forms(
        options={"transcribe": _options(Options), "synthesize": _options(SpeechOptions)},
        text_formats={name: each.title for name, each in TEXT_FORMATS.items()},
        audio_formats={name: each.title for name, each in AUDIO_FORMATS.items()},
    )


def _options(declared: type[BaseModel]) -> list[FormOption]:
    found = []
    for name, schema in declared.model_json_schema()["properties"].items():
        value, how = schema.get("anyOf", [schema])[0], shown(declared.model_fields[name])
        option = FormOption(
            name=name,
            title=schema["title"],
            description=schema.get("description"),
            type=value["type"],
            default=schema["default"],
            choices=value.get("enum", []),
            minimum=value.get("minimum"),
            maximum=value.get("maximum"),
            form=how.form,
            unset=how.unset,
            is_long=how.is_long,
        )
        found.append(option)
    return found

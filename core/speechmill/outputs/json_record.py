"""The JSON output, which also says what speechmill wrote beside it, and whether it was edited."""

import hashlib
from typing import NamedTuple

from pydantic import BaseModel

from speechmill import locations
from speechmill.formats.chapters import PLAYLISTS, playlist_of
from speechmill.formats.table import FORMATS, TEXT_FORMATS
from speechmill.outputs.delivery import Delivery, made_of
from speechmill.transcript.document import Transcript
from speechmill.transcript.doubt import doubt_of
from speechmill.transcript.speech import Speech

_BLANK = "0" * 64  # stands for the JSON's own hash while that is computed


class _Record(BaseModel):
    """The JSON output's field `outputs`."""

    sha256: dict[str, str | None]
    result: str = ""
    redone: bool = False
    manifest: str = ""


class _Document(BaseModel):
    outputs: _Record | None = None
    sample_rate: int | None = None


class Described(NamedTuple):
    """What a JSON output says. It may have been edited."""

    delivery: Delivery
    transcript: Transcript
    has_record: bool


def render_json(transcript: Transcript, delivery: Delivery) -> bytes:
    record = _Record(
        sha256={**delivery.files, "json": _BLANK},
        result=delivery.result_key,
        redone=delivery.is_redone,
        manifest=locations.display(delivery.manifest),
    )
    head = TEXT_FORMATS["json"].render(transcript).removesuffix(b"\n}\n")
    tail = f',\n "outputs": {record.model_dump_json(exclude_defaults=True)}\n}}\n'.encode()
    return head + tail.replace(_BLANK.encode(), hashlib.sha256(head + tail).hexdigest().encode())


def describe(data: bytes) -> Described | None:
    """None if it is no transcript."""
    try:
        document = _Document.model_validate_json(text := data.decode("utf-8-sig"))
        transcript = (Speech if document.sample_rate else Transcript).model_validate_json(text)
        doubt = doubt_of(transcript)
    except (ValueError, ArithmeticError):
        return None
    record, made = document.outputs or _Record(sha256={}), transcript.provenance
    files = {
        name: sha256
        for name, sha256 in record.sha256.items()
        if name in FORMATS or name in PLAYLISTS or playlist_of(name)
    }
    claimed = files.get("json") or _BLANK
    is_intact = (
        claimed == hashlib.sha256(data.replace(claimed.encode(), _BLANK.encode())).hexdigest()
    )
    unknown = dict.fromkeys(FORMATS if document.sample_rate else TEXT_FORMATS)
    was_uploaded = made.source.startswith("upload:")  # then its version is its hash
    delivery = Delivery(
        source="" if was_uploaded else locations.of_display(made.source),
        source_version=made.source_version,
        content_hash=made.source_version if was_uploaded else made.content_hash,
        manifest=locations.of_display(record.manifest),
        result_key=record.result,
        made=made_of(transcript),
        doubt=doubt,
        is_redone=record.redone,
        files=(files if document.outputs else unknown)
        | {"json": hashlib.sha256(data).hexdigest() if is_intact else None},
        kept=[name for name, sha256 in files.items() if not sha256],
    )
    return Described(delivery, transcript, bool(document.outputs))

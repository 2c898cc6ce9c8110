"""/v1/export, and a batch's."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from speechmill.errors import ApiError, UsageError
from speechmill.formats.rows import EXPORT_FORMATS, ExportName, export_format
from speechmill.store.exporting import exported_rows
from speechmill_api.http import parameters as p
from speechmill_api.service import Service, TheService

router = APIRouter(
    prefix="/v1",
    tags=["export"],
    default_response_class=StreamingResponse,
    responses={200: {"content": p.files_of(*(f.media_type for f in EXPORT_FORMATS.values()))}},
)


@router.get("/batches/{batch_id}/export")
def export_batch(
    service: TheService, batch_id: p.Id, format: ExportName = "jsonl"
) -> StreamingResponse:
    """A row for each segment of the files that have succeeded, in their newest version."""
    if service.reader.batch(batch_id, ()).kind == "synthesize":
        raise ApiError(409, "wrong_kind", "only transcripts are exported, and this batch speaks")
    return _export(service, batch_id, format)


@router.get("/export")
def export_archive(service: TheService, format: ExportName = "jsonl") -> StreamingResponse:
    """A row for each segment of every recording, which counts once however often it was done."""
    return _export(service, None, format)


def _export(service: Service, batch_id: str | None, name: str) -> StreamingResponse:
    try:
        chosen = export_format(name)
    except UsageError as error:
        raise ApiError(400, "unsupported", f"format: on the server, {error}", "format") from error
    rows = exported_rows(service.database, service.storage, batch_id)
    return StreamingResponse(chosen.render(rows), media_type=chosen.media_type)

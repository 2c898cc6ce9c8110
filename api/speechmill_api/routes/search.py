"""/v1/search"""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator

from speechmill.schemas.responses import Hits
from speechmill.store.search.query import MAX_CHARACTERS
from speechmill.transcript.languages import language_code
from speechmill.transcript.speakers import speaker_name
from speechmill_api.http import parameters as p
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/search", tags=["search"])


@router.get("")
def search(
    service: TheService,
    q: Annotated[str, Query(max_length=MAX_CHARACTERS, description='Words, and "a phrase".')],
    batch: Annotated[str | None, Query(pattern=f"{p.ID_PATTERN}|^$")] = None,
    language: Annotated[str | None, AfterValidator(language_code)] = None,
    speaker: Annotated[
        str, Query(description="An id or a name."), AfterValidator(speaker_name)
    ] = "",
    limit: p.Limit = 100,
    cursor: p.Cursor = None,
) -> Hits:
    """The newest transcript first, and each from its start."""
    if batch:
        service.reader.require_batch(batch)
    return service.search.find(
        q, batch_id=batch or None, language=language, speaker=speaker, limit=limit, cursor=cursor
    )

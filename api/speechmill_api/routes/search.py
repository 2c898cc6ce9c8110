"""/v1/search"""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from speechmill.schemas.responses import Hits
from speechmill.schemas.search import Filters
from speechmill.store.search.query import MAX_CHARACTERS
from speechmill_api.access.callers import TheCaller
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/search", tags=["search"])


class _Asked(Filters):
    q: str = Field(max_length=MAX_CHARACTERS, description='Words, a prefix*, and "a phrase".')
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, pattern="^[0-9a-f]{1,32}$")


@router.get("")
def search(service: TheService, caller: TheCaller, asked: Annotated[_Asked, Query()]) -> Hits:
    """By default the newest transcript first, and each from its start."""
    if asked.batch:
        service.reader.require_batch(asked.batch)
    return service.search.find(asked.q, asked, asked.limit, asked.cursor, caller.owner)

"""/v1/voices"""

from fastapi import APIRouter

from speechmill.schemas.responses import Page, Voice
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/voices", tags=["jobs"])


@router.get("")
def list_voices(service: TheService) -> Page[Voice]:
    """Of the models that are offered. Piper has many more, which are fetched when named."""
    return Page(items=service.voices(), next_cursor=None)

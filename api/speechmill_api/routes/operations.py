"""Health, metrics, throughput and the live workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from speechmill.errors import ApiError
from speechmill.schemas.responses import Page, Throughput, Worker
from speechmill.store.activity import MAX_HOURS
from speechmill_api.service import TheService

router = APIRouter(tags=["operations"])


class Status(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def get_health() -> Status:
    """The process is alive."""
    return Status()


@router.get("/readyz")
def get_readiness(service: TheService) -> Status:
    """The database answers, and this process's own worker, if it has one, has loaded."""
    service.workers.live()
    if service.stopping.is_set() or service.is_loading():
        raise ApiError(503, "not_ready", "the server is starting or stopping")
    return Status()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    text = generate_latest(request.app.state.registry)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/workers")
def list_workers(service: TheService) -> Page[Worker]:
    return Page(items=service.workers.live(), next_cursor=None)


@router.get("/v1/throughput")
def get_throughput(
    service: TheService, hours: Annotated[int, Query(ge=1, le=MAX_HOURS)] = 24
) -> Throughput:
    """What the workers have done in the last hours."""
    return service.activity.throughput(hours)

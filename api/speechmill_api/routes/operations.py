"""Health, metrics, throughput and the live workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from speechmill.errors import ApiError
from speechmill.schemas.responses import Backlog, Page, Throughput, Worker
from speechmill.store.activity import MAX_HOURS
from speechmill_api.service import TheService

router = APIRouter(tags=["operations"])


class Status(BaseModel):
    status: str = "ok"


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def get_health() -> Status:
    """The process is alive."""
    return Status()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def get_readiness(service: TheService) -> Status:
    """The database and storage answer, and this process's worker, if it has one, has loaded."""
    service.workers.live()
    if service.stopping.is_set() or service.is_loading():
        raise ApiError(503, "not_ready", "the server is starting or stopping")
    if service.storage_probe.fault():  # its words are for those who have a key
        raise ApiError(503, "storage_unavailable", "storage cannot be reached just now")
    return Status()


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    text = generate_latest(request.app.state.registry)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/workers")
def list_workers(service: TheService) -> Page[Worker]:
    return Page(items=service.workers.live(), next_cursor=None)


@router.get("/v1/backlog")
def get_backlog(service: TheService) -> Backlog:
    """The work that is not done, in all and by model. An autoscaler can go by `jobs`."""
    return service.statistics.backlog((*service.admission.models, *service.admission.synthesizers))


@router.get("/v1/throughput")
def get_throughput(
    service: TheService, hours: Annotated[int, Query(ge=1, le=MAX_HOURS)] = 24
) -> Throughput:
    """What the workers have done in the last hours."""
    return service.activity.throughput(hours)

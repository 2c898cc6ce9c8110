"""/v1/forget"""

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from speechmill.errors import ApiError
from speechmill.logs import log
from speechmill.schemas.forget import ForgetRequest, Forgotten
from speechmill.store.forgetting import Forgetting, parse_source
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/forget", tags=["jobs"])


@router.post("", openapi_extra=p.body_of(json="ForgetRequest"))
async def forget(service: TheService, request: Request) -> Forgotten:
    """Remove all that is stored of some sources. Without `yes`, only say what that would be."""
    given = await read_json(request, ForgetRequest)
    try:
        sources = [parse_source(text, may_be_relative=False) for text in given.sources]
    except ValueError as error:
        raise ApiError(400, "invalid_request", f"sources: {error}", "sources") from error

    def run() -> Forgotten:
        places = service.storage.places.within(service.settings.allowed_roots)
        forgetting = Forgetting(service.database, service.storage, places, sources)
        return forgetting.run(outputs=given.outputs, remove=given.yes)

    forgotten = await run_in_threadpool(run)
    if forgotten.removed:
        log("forgotten", files=forgotten.files, jobs=forgotten.jobs, outputs=forgotten.outputs)
    return forgotten

"""The application, and its OpenAPI description."""

from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI
from pydantic.json_schema import models_json_schema

from speechmill.schemas.access import KeyRequest
from speechmill.schemas.forget import ForgetRequest
from speechmill.schemas.requests import BatchRequest, JobRequest
from speechmill.schemas.schedules import ScheduleChange, ScheduleRequest
from speechmill.transcript.correction import Correction
from speechmill_api.dashboard import routes as dashboard
from speechmill_api.dashboard import swagger
from speechmill_api.errors import DOCUMENTED, handle_errors
from speechmill_api.guards.auditing import Auditing
from speechmill_api.guards.authentication import OPEN_PATHS, Authentication
from speechmill_api.guards.roles import authorize
from speechmill_api.guards.unknown_parameters import refuse_unknown
from speechmill_api.metrics import Timing, make_registry
from speechmill_api.openai import speech, transcriptions
from speechmill_api.playback.recordings import Recordings
from speechmill_api.playback.sound import Decoding
from speechmill_api.routes import (
    audio,
    batches,
    corrections,
    export,
    forget,
    jobs,
    keys,
    operations,
    schedules,
    search,
    session,
    voices,
)
from speechmill_api.service import Service

_BODIES = (
    JobRequest,
    BatchRequest,
    Correction,
    ForgetRequest,
    KeyRequest,
    ScheduleRequest,
    ScheduleChange,
    speech.SpeechCall,
)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what FastAPI cannot see: bodies that routes read themselves, and the key."""
        description = super().openapi()
        _, bodies = models_json_schema(
            [(body, "validation") for body in _BODIES],
            ref_template="#/components/schemas/{model}",
        )
        forms = {"JobForm": jobs.form_schema(), "AudioForm": transcriptions.form_schema()}
        components = description["components"]
        components["schemas"] = bodies["$defs"] | forms | components["schemas"]
        error = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}
        for operation in (o for path in description["paths"].values() for o in path.values()):
            for status in DOCUMENTED:  # FastAPI gives them the media type of the route's success
                operation["responses"][status]["content"] = error
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        is_optional = not self.state.service.settings.api_keys  # until a named key is made
        description["security"] = [{"key": []}, *[{}] * is_optional]
        for path in OPEN_PATHS & description["paths"].keys():
            description["paths"][path]["get"]["security"] = []
        return description


def create_app(service: Service, decoding: Decoding) -> FastAPI:
    app = _App(
        title="speechmill",
        version=version("speechmill"),
        responses=DOCUMENTED,
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(authorize), Depends(refuse_unknown)],
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.registry = service, make_registry(service)
    app.state.recordings = Recordings(decoding)
    for routes in (
        jobs,
        audio,
        corrections,
        batches,
        export,
        schedules,
        search,
        forget,
        transcriptions,
        speech,
        operations,
        session,
        keys,
        voices,
        swagger,
        dashboard,
    ):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(Auditing, audit=service.audit)
    app.add_middleware(Authentication, service=service)
    app.add_middleware(Timing, registry=app.state.registry)
    return app

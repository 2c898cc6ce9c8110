"""The application, and its OpenAPI description."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from speechmill.forget_schemas import ForgetRequest
from speechmill.schedule_schemas import ScheduleChange, ScheduleRequest
from speechmill.schemas import BatchRequest, JobRequest
from speechmill_api import (
    batch_routes,
    dashboard,
    forget_routes,
    job_routes,
    openai_routes,
    openai_speech,
    operation_routes,
    schedule_routes,
    search_routes,
    session,
)
from speechmill_api.audio import routes as audio_routes
from speechmill_api.audio.recordings import Recordings
from speechmill_api.audio.sound import Decoding
from speechmill_api.errors import DOCUMENTED, handle_errors
from speechmill_api.guard import OPEN_PATHS, Guard
from speechmill_api.metrics import Timing, make_registry
from speechmill_api.service import Service

_BODIES = (
    JobRequest,
    BatchRequest,
    ForgetRequest,
    ScheduleRequest,
    ScheduleChange,
    openai_speech.SpeechCall,
)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what FastAPI cannot see: bodies that routes read themselves, and the key."""
        description = super().openapi()
        _, bodies = models_json_schema(
            [(body, "validation") for body in _BODIES],
            ref_template="#/components/schemas/{model}",
        )
        forms = {"JobForm": job_routes.form_schema(), "AudioForm": openai_routes.form_schema()}
        components = description["components"]
        components["schemas"] = bodies["$defs"] | forms | components["schemas"]
        error = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}
        for operation in (o for path in description["paths"].values() for o in path.values()):
            for status in DOCUMENTED:  # FastAPI gives them the media type of the route's success
                operation["responses"][status]["content"] = error
        if self.state.service.settings.api_keys:
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            description["security"] = [{"key": []}]
            for path in OPEN_PATHS & description["paths"].keys():
                description["paths"][path]["get"]["security"] = []
        return description


def create_app(service: Service, decoding: Decoding) -> FastAPI:
    app = _App(
        title="speechmill",
        version=version("speechmill"),
        responses=DOCUMENTED,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.registry = service, make_registry(service)
    app.state.recordings = Recordings(decoding)
    for routes in (
        job_routes,
        audio_routes,
        batch_routes,
        schedule_routes,
        search_routes,
        forget_routes,
        openai_routes,
        openai_speech,
        operation_routes,
        session,
        dashboard,
    ):
        app.include_router(routes.router)
    handle_errors(app)
    app.add_middleware(Guard, keys=service.settings.api_keys)
    app.add_middleware(Timing, registry=app.state.registry)
    return app

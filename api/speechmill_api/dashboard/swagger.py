"""/docs: Swagger UI from this server's own files, so it works offline and trusts no other host."""

from importlib.resources import files

from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html

from speechmill.errors import ApiError
from speechmill_api.dashboard.routes import STATIC_PREFIX

router = APIRouter(include_in_schema=False)
_PREFIX = f"{STATIC_PREFIX}swagger/"
_TYPES = {"swagger-ui-bundle.js": "text/javascript", "swagger-ui.css": "text/css"}


@router.get("/docs")
def get_docs() -> Response:
    script, style = (_PREFIX + name for name in _TYPES)
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="speechmill's API",
        swagger_js_url=script,
        swagger_css_url=style,
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get(_PREFIX + "{name}")
def get_swagger_file(name: str) -> Response:
    if name not in _TYPES:
        raise ApiError(404, "not_found", "the API's page has no such file")
    body = (files("fastapi_swagger") / "resources" / name).read_bytes()
    return Response(body, headers={"Cache-Control": "max-age=86400"}, media_type=_TYPES[name])

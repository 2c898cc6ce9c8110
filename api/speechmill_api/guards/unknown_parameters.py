"""Refuse a query parameter that a route does not know: a misspelt filter would give everything."""

from functools import cache

from fastapi import FastAPI, Request

from speechmill.errors import ApiError

OPENAI_TAG = "OpenAI-compatible"  # whose clients may send Azure's `api-version`, and the like


async def refuse_unknown(request: Request) -> None:
    if not request.query_params:
        return
    known = _parameters(request.app).get(request.scope["route"].name)
    if known is not None and (unknown := [n for n in request.query_params if n not in known]):
        hint = f"it takes {', '.join(known)}" if known else "it takes none"
        message = f"{unknown[0]}: this route has no such parameter; {hint}"
        raise ApiError(400, "invalid_request", message, unknown[0])


@cache
def _parameters(app: FastAPI) -> dict[str, list[str]]:
    return {
        each["operationId"]: [p["name"] for p in each.get("parameters", ()) if p["in"] == "query"]
        for name, path in app.openapi()["paths"].items()
        for each in path.values()
        if name.startswith("/v1/") and OPENAI_TAG not in each["tags"]
    }

"""Every refusal and fault, in one shape."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from speechmill.errors import ApiError, JobError, storable
from speechmill.logs import log
from speechmill.schemas.requests import first_fault
from speechmill.schemas.responses import ErrorBody
from speechmill.store.database import OUTAGES
from speechmill.store.errors import NotFoundError, RequestKeyError, StoreError

KNOWN = (ApiError, JobError, StoreError, *OUTAGES)
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request was refused."},
    "5XX": {"model": ErrorBody, "description": "The service is in trouble. Try again."},
}
_TYPES = {401: "authentication_error", 403: "permission_error"}


def error_body(error: ApiError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {
        "error": {
            "code": error.code,
            "message": storable(error.message),
            "type": _TYPES.get(error.status, kind),
            "param": error.param and storable(error.param),
        }
    }


def error_response(error: ApiError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    standard = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    own = standard.get(error.status, {}) | getattr(error, "headers", {})
    return JSONResponse(error_body(error), error.status, own | dict(headers or {}))


def invalid(error: ValidationError) -> ApiError:
    param, reason = first_fault(error)
    return ApiError(400, "invalid_request", f"{param or 'the body'}: {reason}", param or None)


def as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, StoreError):
        param = "Idempotency-Key" if isinstance(error, RequestKeyError) else None
        status = 404 if isinstance(error, NotFoundError) else 409
        return ApiError(status, error.code, error.message, param)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        param = str(first["loc"][-1])
        if first["loc"][0] == "path":
            return ApiError(404, "not_found", f"there is nothing with that {param}", param)
        reason = first["msg"].removeprefix("Value error, ")
        return ApiError(400, "invalid_request", f"{param}: {reason}", param)
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
    if isinstance(error, ClientDisconnect):
        return ApiError(400, "invalid_request", "the request broke off")
    if isinstance(error, JobError):
        return ApiError(503, "storage_unavailable", error.message)
    if isinstance(error, OUTAGES):
        log("database_unavailable", logging.WARNING, error=str(getattr(error, "orig", error)))
        return ApiError(503, "database_unavailable", "the database cannot be reached just now")
    return ApiError(500, "internal_error", "the server has a fault; its log says more")


def handle_errors(app: FastAPI) -> None:
    async def handle(_request: Request, error: Exception) -> JSONResponse:
        return error_response(as_api_error(error), getattr(error, "headers", None))

    for kind in (*KNOWN, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)

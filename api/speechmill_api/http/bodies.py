"""Read a request's body within limits: as JSON, or as a form whose file streams to storage."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from speechmill.errors import ApiError
from speechmill.places.base import CHUNK_BYTES, Sink
from speechmill_api.errors import invalid

_MAX_TEXT_BYTES = 1 << 20  # a JSON body, or all of a form but its file
_MAX_PARTS = 1000
_MAX_NAME_CHARACTERS = 255
ModelT = TypeVar("ModelT", bound=BaseModel)


async def read_json(request: Request, model: type[ModelT]) -> ModelT:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_TEXT_BYTES:
            raise _too_large("a JSON body is at most 1 MiB; send audio as multipart/form-data")
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise invalid(error) from error


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


@dataclass
class Form:
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    filename: str | None = None
    size: int = 0
    sha256: str = ""


async def read_form(request: Request, sink: Sink, max_bytes: int) -> Form:
    """Write the part named `file` to the sink, which the caller commits or aborts."""
    boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
    if not is_form(request) or not boundary:
        raise _malformed("it must be multipart/form-data, with a boundary")
    too_large = _too_large(
        f"an upload is at most {max_bytes / 1e9:g} GB (SPEECHMILL_MAX_UPLOAD_GB)"
    )
    if int(request.headers.get("content-length", 0)) > max_bytes + _MAX_TEXT_BYTES:
        raise too_large
    parts, content, num_bytes = _Parts(), hashlib.sha256(), 0

    def flush() -> None:
        content.update(parts.held)
        sink.write(bytes(parts.held))
        parts.held.clear()

    try:
        parser = parts.parser(boundary)
        async for chunk in request.stream():
            parser.write(chunk)
            num_bytes += len(chunk)
            if parts.form.size > max_bytes:
                raise too_large
            if num_bytes - parts.form.size > _MAX_TEXT_BYTES:
                raise _too_large("the parts of a form, other than `file`, are at most 1 MiB")
            if len(parts.held) >= CHUNK_BYTES:
                await run_in_threadpool(flush)
    except (FormParserError, UnicodeDecodeError) as error:
        raise _malformed(str(error)) from error
    if not parts.is_complete:
        raise _malformed("it ends before its closing boundary")
    if parts.form.filename is None:
        raise ApiError(400, "invalid_request", "file: the form has no part of this name", "file")
    await run_in_threadpool(flush)
    parts.form.sha256 = content.hexdigest()
    return parts.form


class _Parts:
    def __init__(self) -> None:
        self.form = Form()
        self.held = bytearray()  # of the file
        self.is_complete = False
        self._header, self._value, self._text = bytearray(), bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._name = ""
        self._count = 0

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin,
                "on_part_data": self._take,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = parse_options_header(bytes(self._value))[1]
        self._header.clear()
        self._value.clear()

    def _begin(self) -> None:
        self._name = self._disposition.get(b"name", b"").decode()
        self._count += 1
        if self._count > _MAX_PARTS:
            raise _too_large(f"a form has at most {_MAX_PARTS:,} parts")
        if self._name == "file":
            if self.form.filename is not None:
                raise _malformed("it holds two files; send one for each job")
            name = self._disposition.get(b"filename", b"").decode(errors="replace")
            self.form.filename = name.replace("\0", "")[-_MAX_NAME_CHARACTERS:]
        elif b"filename" in self._disposition and self._name not in ("options", "metadata"):
            raise _malformed(f"the recording's part must be named file, not {self._name!r}")

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self.held += data[start:end]
            self.form.size += end - start
        else:
            self._text += data[start:end]

    def _end_part(self) -> None:
        if self._name != "file":
            self.form.fields[self._name].append(self._text.decode())
        self._text.clear()
        self._disposition = {}

    def _end(self) -> None:
        self.is_complete = True


def _too_large(message: str) -> ApiError:
    return ApiError(413, "too_large", message)


def _malformed(reason: str) -> ApiError:
    return ApiError(400, "invalid_request", f"the form cannot be read: {reason}")

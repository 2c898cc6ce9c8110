"""The client's HTTP: errors as ApiError, and patience with a server that is restarting."""

import json
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from typing import Any

import httpx

from speechmill.decoding import readable
from speechmill.errors import ApiError

_TIMEOUT = httpx.Timeout(120, connect=10, pool=None)
_PASSING = (0, 429, 502, 503, 504)
_MAX_PAUSE_SECONDS = 5


class Connection:
    def __init__(self, url: str, api_key: str | None, retry_seconds: float) -> None:
        url = url if "://" in url else f"http://{url}"
        try:
            self._http = httpx.Client(
                base_url=url.rstrip("/").removesuffix("/v1"),
                headers={b"Authorization": f"Bearer {api_key.strip()}".encode()} if api_key else {},
                timeout=_TIMEOUT,
                limits=httpx.Limits(max_connections=None, keepalive_expiry=2),
            )
        except httpx.InvalidURL as error:
            raise ValueError(f"{url!r} is not a server's URL: {error}") from error
        if self._http.base_url.scheme not in ("http", "https") or not self._http.base_url.host:
            raise ValueError(f"{url!r} is not an http:// or https:// URL")
        self._retry_seconds = retry_seconds

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, *, stream: bool = False, **more: Any) -> httpx.Response:
        deadline, pause = None, 0.1
        while True:
            asked = ""
            try:
                answer = self._http.send(
                    self._http.build_request(method, path, **more), stream=stream
                )
                if answer.is_success:
                    return answer
                error = _refusal(answer.status_code, answer.read())
                asked = answer.headers.get("Retry-After", "") if error.status == 429 else ""
            except httpx.TransportError as failure:
                error = self._unreachable(failure)
            pause = int(asked) if asked.isdecimal() else pause
            deadline = deadline or time.monotonic() + self._retry_seconds
            if error.status not in _PASSING or time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    def lines(self, path: str) -> Iterator[str]:
        with closing(self.call("GET", path, stream=True)) as answer:
            try:
                yield from answer.iter_lines()
            except httpx.TransportError as failure:
                raise self._unreachable(failure) from failure

    def chunks(
        self, path: str, query: Mapping[str, str], wait_seconds: float | None = None
    ) -> Iterator[bytes]:
        timeout = httpx.Timeout(**_TIMEOUT.as_dict() | {"read": wait_seconds or _TIMEOUT.read})
        with closing(self.call("GET", path, stream=True, params=query, timeout=timeout)) as answer:
            try:
                yield from answer.iter_bytes()
            except httpx.TransportError as failure:
                raise self._unreachable(failure) from failure

    def events(self, path: str) -> Generator[tuple[str, str], None, None]:
        """Names and data of server-sent events, without end: a stream that stops is taken up."""
        headers: dict[str, str] = {}
        while True:
            fields: dict[str, str] = {}
            with closing(self.call("GET", path, stream=True, headers=headers)) as answer:
                try:
                    for line in answer.iter_lines():
                        name, _, value = line.partition(": ")
                        fields[name] = value
                        if not line and "data" in fields:
                            if fields["event"] == "error":
                                _raise_if_final(fields["data"])
                            elif "id" in fields:
                                headers["Last-Event-ID"] = fields["id"]
                            yield fields["event"], fields["data"]
                            fields = {}
                except httpx.TransportError:
                    pass
            time.sleep(0.5)

    def _unreachable(self, failure: httpx.TransportError) -> ApiError:
        server = self._http.base_url.copy_with(userinfo=b"")
        return ApiError(0, "unreachable", f"no answer from {server}: {failure or repr(failure)}")


def _refusal(status: int, body: bytes) -> ApiError:
    try:
        detail = json.loads(body)["error"]
        return ApiError(status, detail["code"], detail["message"], detail["param"])
    except (ValueError, LookupError, TypeError):  # a proxy's page
        return ApiError(
            status,
            "http_error",
            f"the server answered {status}: {readable(body[:200]) if body else 'nothing'}",
        )


def _raise_if_final(data: str) -> None:
    if json.loads(data)["error"]["type"] != "server_error":
        raise _refusal(404, data.encode())

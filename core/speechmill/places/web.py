"""Download a URL, following only the redirects that are allowed."""

import hashlib
from collections.abc import Callable
from typing import BinaryIO

import httpx

from speechmill.errors import ErrorCode, JobError, WebOutageError
from speechmill.places.base import Tick

_MAX_REDIRECTS = 10
_TIMEOUT = httpx.Timeout(60, connect=10)
_DOWN = httpx.ConnectError, httpx.ConnectTimeout


def download(
    url: str,
    file: BinaryIO,
    tick: Tick,
    take: Callable[[int], None],
    check: Callable[[str], None],
    max_bytes: int,
) -> str:
    """Returns a hash of the content as its version: servers' own tags cannot be relied on."""
    try:
        with httpx.Client(timeout=_TIMEOUT, headers={"Accept-Encoding": "identity"}) as client:
            for _ in range(_MAX_REDIRECTS + 1):
                check(url)
                with client.stream("GET", url) as response:
                    if response.next_request is None:
                        stated = int(response.headers.get("Content-Length", 0))
                        take(stated if stated <= max_bytes else 0)
                        return _save(response, file, tick, max_bytes)
                    url = str(response.next_request.url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        kind = WebOutageError if isinstance(error, _DOWN) else JobError
        raise kind(ErrorCode.READ_FAILED, f"the download failed: {error!r}") from error
    raise JobError(ErrorCode.NOT_FOUND, f"the URL redirects more than {_MAX_REDIRECTS} times")


def _save(response: httpx.Response, file: BinaryIO, tick: Tick, max_bytes: int) -> str:
    if (status := response.status_code) != 200:
        code = ErrorCode.PERMISSION_DENIED if status in (401, 403) else ErrorCode.NOT_FOUND
        passing = status >= 500 or status in (408, 429)
        message = f"the server answered {status} {response.reason_phrase}"
        kind = WebOutageError if status in (429, 502, 503, 504) else JobError
        raise kind(ErrorCode.READ_FAILED if passing else code, message)
    content = hashlib.sha256()
    stated = int(response.headers.get("Content-Length", 0))
    for chunk in response.iter_bytes():
        if max(stated, file.tell() + len(chunk)) > max_bytes:
            limit = f"{max_bytes / 1e9:g} GB (SPEECHMILL_MAX_UPLOAD_GB)"
            raise JobError(ErrorCode.TOO_LARGE, f"the download is larger than {limit}")
        file.write(chunk)
        content.update(chunk)
        tick()
    return content.hexdigest()

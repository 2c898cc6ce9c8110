"""Which places and which webhook hosts a caller of the API may name."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import httpx

from speechmill import locations
from speechmill.errors import ErrorCode, JobError


class Roots:
    """Folders, S3 prefixes and URL prefixes. A root covers whole names: /in does not cover /inn."""

    def __init__(self, uris: Sequence[str]) -> None:
        self._prefixes = tuple(filter(None, map(_canonical, uris)))

    def allows(self, uri: str) -> bool:
        return _canonical(uri).startswith(self._prefixes)

    def check(self, uri: str) -> None:
        if not self.allows(uri):
            message = f"{locations.display(uri)} is not under SPEECHMILL_ALLOWED_ROOTS"
            raise JobError(ErrorCode.NOT_ALLOWED, message)

    def check_opened(self, path: Path) -> None:
        """Of a real path, which is not looked up again: a link may have been put there since."""
        if not locations.as_folder(str(path)).startswith(self._prefixes):
            message = "a link has led out of SPEECHMILL_ALLOWED_ROOTS"
            raise JobError(ErrorCode.NOT_ALLOWED, message)


def allows_webhook(url: str, hosts: Sequence[str]) -> bool:
    """A host is allowed as `name`, `name:port` or `*.domain`."""
    if not (parsed := _parse_url(url)):
        return False
    name = f"[{parsed.host}]" if ":" in parsed.host else parsed.host
    port = parsed.port or (443 if parsed.scheme == "https" else 80)
    return any(
        given == host or (host.startswith("*.") and given.endswith(host[1:]))
        for host in map(str.lower, hosts)
        for given in (name, f"{name}:{port}")
    )


def _canonical(uri: str) -> str:
    """Where the URI really leads, with a closing slash. Empty if that cannot be told."""
    if locations.is_local(uri):
        return locations.as_folder(os.path.realpath(locations.to_path(uri)))
    if locations.is_s3(uri):
        # Some S3 servers resolve `..` in a key.
        return "" if ".." in uri.split("/") else locations.as_folder(uri)
    if not (url := _parse_url(uri)) or url.userinfo:
        return ""
    # A web server may decode twice, or take a backslash or a semicolon for the end of a name.
    parts = unquote(url.path).replace("\\", "/").replace(";", "/").split("/")
    if ".." in parts:
        return ""
    return locations.as_folder(f"{url.scheme}://{url.netloc.decode()}{url.path}")


def _parse_url(text: str) -> httpx.URL | None:
    """Parsed by the library that will also make the request, so that the two cannot disagree."""
    try:
        url = httpx.URL(text)
        return url if url.scheme in ("http", "https") and url.host else None
    except (httpx.InvalidURL, ValueError):
        return None

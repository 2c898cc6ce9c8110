"""A cookie in place of the key, which an audio element or a link cannot send."""

import hmac
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

COOKIE = "speechmill_session"


def bearer_key(headers: Headers, keys: Sequence[str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    given = token.strip().encode("latin-1")
    if scheme.lower() != "bearer":
        return None
    return next((key for key in keys if hmac.compare_digest(given, key.encode())), None)


def ticket(key: str, expiry: int) -> str:
    """Needs nothing but the key to check, so every replica takes it, until that key is removed."""
    return (
        f"{expiry}." + hmac.new(key.encode(), f"{COOKIE} {expiry}".encode(), "sha256").hexdigest()
    )


def session_key(headers: Headers, keys: Sequence[str]) -> str | None:
    given = cookie_parser(headers.get("cookie", "")).get(COOKIE, "")
    try:
        expiry = int(given.partition(".")[0])
    except ValueError:
        return None
    signers = (k for k in keys if hmac.compare_digest(given.encode(), ticket(k, expiry).encode()))
    return next(signers, None) if time.time() < expiry else None


def is_same_origin(method: str, headers: Headers) -> bool:
    """SameSite is not enough: it takes other ports and sibling domains for the same site."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin" or (site == "none" and method == "GET")
    # Browsers send that header only over https and to localhost.
    try:
        page = urlsplit(headers.get("origin") or headers.get("referer", "")).netloc
    except ValueError:
        return False
    return bool(page) and page in (headers.get("host"), headers.get("x-forwarded-host"))

"""Where a request comes from: this machine, this server's own pages, or elsewhere."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from speechmill.errors import ApiError

_NO_KEYS = "without keys (`speechmill keys create`, or SPEECHMILL_API_KEYS) the server"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_local(scope: Scope, headers: Headers) -> ApiError | None:
    host = headers.get("host", "")
    name = host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
    is_relayed = any(header in headers for header in ("forwarded", "x-forwarded-for", "x-real-ip"))
    # The name matters too: a web page can make its own resolve to this machine.
    if is_relayed or not is_loopback((scope["client"] or [""])[0]) or not is_loopback(name):
        return ApiError(403, "not_local", f"{_NO_KEYS} answers only localhost, with no proxy")
    return None


def check_site(headers: Headers) -> ApiError | None:
    host = headers.get("host", "")
    is_own = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return ApiError(403, "cross_site", f"{_NO_KEYS} refuses requests from other web sites")
    return None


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

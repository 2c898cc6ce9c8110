"""Places are stored as URIs: file://, s3:// and http(s)://.

A caller's own file is upload://, and a text that came in a request or a manifest is text://.
A file:// URI is percent-encoded, so it is ASCII even when the name is not valid text. An s3://
URI holds the key as it is, `#`, `?` and `%` included, and so must never meet a URL parser.
"""

import hashlib
import os
import re
from pathlib import Path
from urllib.parse import quote, quote_from_bytes, unquote, unquote_to_bytes, urlsplit

MAX_CHARACTERS = 8192
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_BUCKET = re.compile(r"[\w.-]{1,255}(/|\Z)", re.ASCII)
_SYSTEM_FOLDER = re.compile(
    r"(?:^|/)(?:\$recycle\.bin|recycler|system volume information|lost\+found|__macosx|@eadir"
    r"|[#@]recycle|[#~.]snapshots?|@recently-snapshot|\.@__thumb|\.zfs|\.recycle|\.appledouble"
    r"|\.trash(?:es|-\d+)?|\.spotlight-v100|\.fseventsd|\.temporaryitems|\.stversions)(?:/|$)",
    re.IGNORECASE,
)
# S3 allows these as parts of a key. A file system would take them as directions.
_DIRECTIONS = {"": "%2F", ".": "%2E", "..": "%2E%2E"}


def has_scheme(text: str) -> bool:
    return _SCHEME.match(text) is not None


def parse(text: str) -> str:
    """The URI of a place as a user writes it. Raises ValueError."""
    if not text or "\0" in text or len(text) > MAX_CHARACTERS:
        raise ValueError(f"a path or URL has 1 to {MAX_CHARACTERS:,} characters, and no NUL")
    if not (match := _SCHEME.match(text)):
        # Not pathlib, which would double the time that a manifest takes.
        path = os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111
        return "file:///" + quote_from_bytes(os.fsencode(path.lstrip("/")))
    scheme, rest = match[1].lower(), text[match.end() :]
    if scheme == "file" and rest.startswith("/"):
        return parse(str(to_path(rest)))
    if scheme == "s3" and _BUCKET.match(rest):
        return f"s3://{rest}"
    if scheme in ("http", "https") and urlsplit(text).hostname:
        return f"{scheme}://{rest}"
    raise ValueError(f"{text!r} is not a path, s3://bucket/key or an http(s):// URL")


def is_local(uri: str) -> bool:
    return uri.startswith("file://")


def is_s3(uri: str) -> bool:
    return uri.startswith("s3://")


def is_web(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def is_upload(uri: str) -> bool:
    return uri.startswith("upload://")


def upload(filename: str) -> str:
    return f"upload://{quote(filename, safe='')}"


def is_text(uri: str) -> bool:
    return uri.startswith("text://")


def of_text(name: str, text: str) -> str:
    return f"text://{quote(name, safe='')}#{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def to_path(uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))


def split_s3(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


def is_systems(path: str) -> bool:
    """Whether it is, or lies in, a folder of deleted files, thumbnails or snapshots."""
    return _SYSTEM_FOLDER.search(path) is not None


def is_left_out(shown: str) -> bool:
    """Of what a listing has skipped: such a folder itself on a disk, and each key in a bucket."""
    return is_systems(shown if is_s3(shown) else shown.rpartition("/")[2])


def as_folder(uri: str) -> str:
    return uri if uri.endswith("/") else f"{uri}/"


def join(folder: str, name: str) -> str:
    """The place of a relative name under a folder or a prefix. No name can lead out of it."""
    raw = os.fsencode("/".join(_DIRECTIONS.get(part, part) for part in name.split("/")))
    tail = raw.decode(errors="backslashreplace") if is_s3(folder) else quote_from_bytes(raw)
    return as_folder(folder) + tail


def of_display(text: str) -> str:
    """The reverse of `display`, but for a text's hash and bytes that are not UTF-8."""
    if text.startswith("/"):
        return "file://" + quote_from_bytes(text.encode(errors="replace"))
    return f"text://{quote(text[5:], safe='')}" if text.startswith("text:") else text


def display(uri: str) -> str:
    """The place as a user would write it. A byte of a path that is not UTF-8 becomes an escape."""
    if is_local(uri):
        return unquote_to_bytes(uri.removeprefix("file://")).decode(errors="backslashreplace")
    if is_text(uri):
        return f"text:{unquote(uri.removeprefix('text://').partition('#')[0])}"
    return f"upload:{unquote(uri.removeprefix('upload://'))}" if is_upload(uri) else uri

"""CAM++'s one file, and where its makers publish it. Imports no torch."""

import hashlib
import os
from pathlib import Path

import httpx
from platformdirs import user_cache_path

from speechmill_models.errors import ModelError

_REPOSITORY, _REVISION = "iic/speech_campplus_sv_zh_en_16k-common_advanced", "v1.0.0"
NAME = f"modelscope://{_REPOSITORY}@{_REVISION}"
TITLE, LICENCE = "CAM++", "Apache-2.0"
FILE = "campplus_cn_en_common.pt"
# The thresholds that tell voices apart hold for these weights alone.
_SHA256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
_NUM_BYTES = 28_044_640


def is_name(name: str) -> bool:
    return name in (NAME, NAME.partition("@")[0])


def checked(file: Path) -> Path:
    try:
        with file.open("rb") as opened:
            sha256 = hashlib.file_digest(opened, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"cannot read {file}: {error.strerror}") from error
    if sha256 != _SHA256:
        raise ModelError(f"{file} is damaged, or is another model: its SHA-256 is not {_SHA256}")
    return file


def cached_file() -> Path:
    return user_cache_path("speechmill") / "speakers" / FILE


def download() -> Path:
    """Not by ModelScope's client, which is an extra and asks which cloud it runs in."""
    endpoint = os.environ.get("MODELSCOPE_ENDPOINT", "https://modelscope.cn").rstrip("/")
    url, data = f"{endpoint}/api/v1/models/{_REPOSITORY}/repo", bytearray()
    query = {"Revision": _REVISION, "FilePath": FILE}
    draft = (file := cached_file()).with_suffix(f".{os.getpid()}")
    try:
        with httpx.stream("GET", url, params=query, follow_redirects=True, timeout=20) as answer:
            for chunk in answer.raise_for_status().iter_bytes():
                data += chunk
                if len(data) > _NUM_BYTES:
                    break
        if hashlib.sha256(data).hexdigest() != _SHA256:
            raise ModelError(f"what {endpoint} sent is not the makers' {FILE}: its hash differs")
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(file)
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(f"cannot download {NAME}: {reason}") from error
    return file

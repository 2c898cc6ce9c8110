"""What telephone systems write with no header: the extension gives the codec and the rate."""

import hashlib
from typing import NamedTuple
from urllib.parse import urlsplit

from speechmill import locations


class Headerless(NamedTuple):
    codec: str  # FFmpeg's name for the format, but for VOX, which libsndfile reads
    rate: int = 8000


VOX = "vox"
_LINEAR_RATES = {"": 8000, "8": 8000, "12": 12_000, "16": 16_000, "24": 24_000, "32": 32_000}
_LINEAR_RATES |= {"44": 44_100, "48": 48_000, "96": 96_000, "192": 192_000}
HEADERLESS = {
    **dict.fromkeys(["ulaw", "ul", "mulaw", "ulw", "pcmu", "g711u"], Headerless("mulaw")),
    **dict.fromkeys(["alaw", "al", "alw", "pcma", "g711a"], Headerless("alaw")),
    **{f"sln{name}": Headerless("s16le", rate) for name, rate in _LINEAR_RATES.items()},
    "slin": Headerless("s16le"),
    "gsm": Headerless("gsm"),
    "g722": Headerless("g722", 16_000),
    "g729": Headerless("g729"),
    "vox": Headerless(VOX),
}


def headerless_of(source: str) -> Headerless | None:
    path = urlsplit(source).path if locations.is_web(source) else source
    return HEADERLESS.get(path.rpartition(".")[2].lower()) if "." in path else None


def recording_hash(sha256: str, source: str) -> str:
    """The same bytes in another codec are another recording."""
    form = headerless_of(source)
    return (
        hashlib.sha256(f"{sha256} {form.codec} {form.rate}".encode()).hexdigest()
        if form
        else sha256
    )

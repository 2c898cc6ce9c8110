"""Find the speaker model's file: where the operator keeps it, or at its makers."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from speechmill.settings import Settings
from speechmill_models.errors import ModelError
from speechmill_models.families.campplus import files
from speechmill_worker.catalog.bucket import BucketCache

SPEAKERS = "speakers"  # what `speechmill models` calls it, and its folder in a copy of auto
_REMEDY = (
    f"To label speakers, run `speechmill models pull {SPEAKERS} --to DIR` on a machine that "
    f"reaches modelscope.cn, and set SPEECHMILL_SPEAKER_MODEL to a folder or an S3 prefix with "
    f"its {files.FILE}. A recording with a channel for each person needs only --channel-names"
)


def find_speaker_model(settings: Settings, tell: Callable[[str], None], copy: str = "") -> Path:
    """`copy` is the place of a copy of auto, if that is in use."""
    place = settings.speaker_model or (copy and f"{copy.rstrip('/')}/{SPEAKERS}")
    try:
        if place.lower().startswith("s3://"):
            bucket = BucketCache(place, [files.FILE], lambda _: [], settings.home / "models")
            return files.checked(bucket.fetch(tell).folder / files.FILE)
        if place and not files.is_name(place):
            path = Path(place).expanduser()
            return files.checked(path if path.is_file() else path / files.FILE)
        with suppress(ModelError):
            return files.checked(files.cached_file())
        tell(f"Downloading {files.NAME}")
        return files.download()
    except ModelError as error:
        raise ModelError(f"the speaker model cannot be had: {error}. {_REMEDY}") from error

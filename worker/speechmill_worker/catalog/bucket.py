"""A local copy of a model that lies under an S3 prefix."""

import os
import shutil
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import FileLock

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.places.s3 import S3
from speechmill.transcript.options import digest
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.sources import MissingFiles
from speechmill_models.errors import ModelError


class BucketCache:
    """A copy is named for its objects' ETags, so all workers agree on the model's revision."""

    def __init__(
        self, name: str, patterns: list[str], find_missing: MissingFiles, root: Path
    ) -> None:
        try:
            self._name = locations.parse(name).rstrip("/")
        except ValueError as error:
            raise ModelError(f"model: {error}") from None
        self._patterns = patterns
        self._missing = find_missing
        self._folder = root / digest(self._name, patterns)
        self._s3 = S3()

    def last(self) -> Checkpoint | None:
        for copy in self._folder.glob("copy-*"):
            return Checkpoint(self._name, copy, copy.name.removeprefix("copy-"))
        return None

    def fetch(self, tell: Callable[[str], None]) -> Checkpoint:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / "lock"):
                return self._refresh(tell)
        except JobError as error:
            if error.code == ErrorCode.READ_FAILED and (last := self.last()):
                tell(f"Using the last copy of {self._name}: {error.message}")
                return last
            raise ModelError(f"model {self._name}: {error.message}") from error
        except OSError as error:
            raise ModelError(f"model {self._name}: cannot keep a copy: {error}") from error

    def _refresh(self, tell: Callable[[str], None]) -> Checkpoint:
        prefix = locations.as_folder(self._name)
        versions = {
            name: item.version
            for item in self._s3.listing(prefix)
            for name in [item.key.removeprefix(locations.split_s3(prefix)[1])]
            if any(name.count("/") == p.count("/") and fnmatchcase(name, p) for p in self._patterns)
        }
        if not versions:
            raise ModelError(f"model {self._name}: no model's files lie under {prefix}")
        revision = digest(versions)
        copy, draft = self._folder / f"copy-{revision}", self._folder / "draft"
        if not copy.is_dir():
            tell(f"Downloading {self._name}")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            for name, version in versions.items():
                (draft / name).parent.mkdir(exist_ok=True)
                with (draft / name).open("wb") as file:
                    if (
                        self._s3.download(prefix + name, file, lambda: None, lambda _size: None)
                        != version
                    ):
                        raise ModelError(f"model {self._name}: {name} changed while it was read")
                    file.flush()
                    os.fsync(file.fileno())
            missing = self._missing(Checkpoint(self._name, draft, revision))
            if (
                missing and (last := self.last()) and not self._missing(last)
            ):  # an upload is under way
                tell(f"Using the last copy of {self._name}, which now lacks {', '.join(missing)}")
                shutil.rmtree(draft)
                return last
            for old in self._folder.glob("copy-*"):
                shutil.rmtree(old.rename(self._folder / f"old-{old.name}"))
            draft.rename(copy)
        return Checkpoint(self._name, copy, revision)

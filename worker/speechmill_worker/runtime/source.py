"""A job's source, which is opened only when its bytes are needed."""

import os
import tempfile
from contextlib import ExitStack
from typing import BinaryIO, cast

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.formats.headerless import Headerless, headerless_of, recording_hash
from speechmill.outputs.delivery import Recording
from speechmill.places.base import Opened, sha256_of
from speechmill.places.local import age_seconds
from speechmill.places.places import Places
from speechmill.places.storage import Storage, upload_key
from speechmill_worker.books.reader import check_size
from speechmill_worker.context import JobContext

_MAX_UNPROBED_BYTES = 1 << 25


class Source(ExitStack):
    """Raises SOURCE_CHANGED on leaving, if the file changed while it was open."""

    def __init__(
        self, job: JobContext, storage: Storage, places: Places, max_seconds: float
    ) -> None:
        super().__init__()
        self._job, self._storage, self._places = job, storage, places
        self._claim = claim = job.claim
        self._max_seconds = max_seconds
        self._is_fixed = claim.text is not None or locations.is_upload(claim.source)
        self._opened: Opened | None = None

    def identify(self, known_hash: str | None) -> Recording:
        """`known_hash` is of the version that was listed. It saves a read if that is current."""
        claim, version = self._claim, self._claim.source_version
        if self._is_fixed or not (known_hash and self._places.version(claim.source) == version):
            opened = self._open()
            if not self._is_fixed and opened.version != version:
                self._leave_if_growing(version := opened.version)
            self._job.bind(source_version=version)
            known_hash = self._hash(opened.file)
        manifest = claim.manifest if claim.text is not None else None
        return Recording(claim.source, version, known_hash, manifest or "")

    def file(self) -> BinaryIO:
        opened = self._open()
        if not self._is_fixed and opened.version != self._job.claim.source_version:
            raise JobError(ErrorCode.SOURCE_CHANGED, "the file changed before it was read")
        if not (form := self._headerless(opened.file)):
            return opened.file
        from speechmill_worker.audio.decode.headerless import with_header

        tick = self._job.note_progress
        return self.enter_context(with_header(opened.file, form, self._max_seconds, tick))

    def check(self) -> None:
        """Raise if the file has changed since it was opened. What is not local is a copy."""
        if locations.is_local(self._claim.source):
            self._opened = None
            self.close()

    def _open(self) -> Opened:
        claim, tick = self._claim, self._job.note_progress
        if self._opened:
            return self._opened
        if claim.text is not None:
            file = cast(BinaryIO, self.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            file.write(claim.text.encode())
            file.flush()
            self._opened = Opened(file, "")
        elif self._is_fixed:
            self._opened = self.enter_context(self._storage.open(upload_key(claim.job_id), tick))
        else:
            self._opened = self.enter_context(self._places.open(claim.source, tick))
        return self._opened

    def _headerless(self, file: BinaryIO) -> Headerless | None:
        if self._claim.kind == "synthesize" or not (form := headerless_of(self._claim.source)):
            return None
        from speechmill_worker.audio.decode.headerless import lacks_header

        return form if lacks_header(file) else None

    def _hash(self, file: BinaryIO) -> str:
        if self._claim.kind == "synthesize":
            check_size(file)
        elif os.fstat(file.fileno()).st_size > _MAX_UNPROBED_BYTES and not self._headerless(file):
            from speechmill_worker.audio.decode.container import check_stated_length
            from speechmill_worker.audio.decode.part import Part

            # So a disk image too is refused before it is read through.
            check_stated_length(Part.whole(file), self._max_seconds)
        return recording_hash(sha256_of(file, self._job.note_progress), self._claim.source)

    def _leave_if_growing(self, version: str) -> None:
        quiet = self._claim.quiet_seconds
        if quiet and locations.is_local(self._claim.source) and age_seconds(version) < quiet:
            message = "the file is still being written, and is left for the next run"
            raise JobError(ErrorCode.BEING_WRITTEN, message)

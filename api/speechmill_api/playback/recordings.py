"""The recordings that are being listened to, kept open between a browser's many requests."""

import asyncio
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import BinaryIO, TypeVar, cast

from anyio import CapacityLimiter, to_thread

from speechmill.errors import ErrorCode, JobError
from speechmill.formats.headerless import Headerless
from speechmill.places.base import Opened
from speechmill.places.places import Places
from speechmill.transcript.speech import SAMPLE_RATE
from speechmill_api.playback.sound import Decoding, Original, Sound, Spool, Wav

_MAX_OPEN = 16
_MAX_DISK_BYTES = 2 << 30  # besides that of the recording that was read last
_MAX_THREADS = 4
_IDLE_SECONDS = 600
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Source:
    uri: str
    version: str | None  # None for an upload, which cannot change
    seconds: float
    is_intact: bool  # or only the transcriber's decoder knows where its sound belongs
    as_wav: bool
    places: Places = field(compare=False)
    is_speech: bool = False  # the bare samples of a synthesis
    form: Headerless | None = None  # if its name says that it has no header
    tracks: str | None = None


class _Recording:
    def __init__(self, source: Source, decoding: Decoding) -> None:
        self.turn = asyncio.Lock()
        self.expiry: asyncio.TimerHandle | None = None
        self._source = source
        self._decoding = decoding
        self._stack = ExitStack()
        self._sound: Sound | None = None
        self._spool: Spool | None = None
        self._copied_bytes = 0
        self._busy = threading.RLock()  # a thread may outlive the request that it worked for

    @property
    def disk_bytes(self) -> int:
        return self._copied_bytes + (self._spool.num_bytes if self._spool else 0)

    def use(self, action: Callable[[Sound], ResultT]) -> ResultT:
        with self._busy:
            try:
                self._sound = self._sound or self._open()
                return action(self._sound)
            except Exception as error:
                self.close()
                if isinstance(error, OSError):
                    raise JobError.from_read(error) from error
                raise

    def close(self) -> None:
        with self._busy, suppress(JobError, OSError):
            self._sound, self._spool, self._copied_bytes = None, None, 0
            self._stack.close()

    def _open(self) -> Sound:
        from speechmill_api.playback import media  # FFmpeg, which most servers never need

        source, keep = self._source, self._stack.enter_context
        file = self._checked(keep(source.places.open_lazily(source.uri)))
        if source.is_speech:
            return Wav(Original(file, ""), source.seconds, SAMPLE_RATE)
        if source.is_intact and (container := keep(media.open_seekable(file, source.seconds))):
            position = file.tell()
            if not source.as_wav and (kind := media.playable_type(container, file, source.seconds)):
                return Original(file, kind)
            file.seek(position)
            return Wav(media.Seeker(container, self._decoding), source.seconds)
        if not _has_descriptor(file):
            file = self._checked(keep(source.places.open(source.uri)))
        spooled = cast(BinaryIO, keep(tempfile.TemporaryFile()))  # noqa: SIM115
        self._spool = Spool(self._decoding.whole(file, source.form, source.tracks), spooled)
        return Wav(self._spool, source.seconds)

    def _checked(self, opened: Opened) -> BinaryIO:
        if self._source.version not in (None, opened.version):
            raise JobError(ErrorCode.SOURCE_CHANGED, "the source has changed")
        if _has_descriptor(opened.file) and isinstance(opened.file.name, int):  # a nameless copy
            self._copied_bytes = opened.file.seek(0, 2)
        return opened.file


def _has_descriptor(file: BinaryIO) -> bool:
    try:
        return file.fileno() >= 0
    except OSError:
        return False


class Recordings:
    """Belongs to the event loop. Reading has threads of its own, so no route waits for it."""

    def __init__(self, decoding: Decoding) -> None:
        self._decoding = decoding
        self._open: dict[Source, _Recording] = {}  # the one that was read last comes last
        self._threads = CapacityLimiter(_MAX_THREADS)

    async def use(self, source: Source, action: Callable[[Sound], ResultT]) -> ResultT:
        recording = self._open.pop(source, None) or _Recording(source, self._decoding)
        self._open[source] = recording
        if recording.expiry:
            recording.expiry.cancel()
        recording.expiry = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, source)
        while len(self._open) > _MAX_OPEN or self._others_bytes(recording) > _MAX_DISK_BYTES:
            self._drop(next(iter(self._open)))
        try:
            async with recording.turn:
                return await to_thread.run_sync(recording.use, action, limiter=self._threads)
        finally:
            if self._open.get(source) is not recording:  # dropped while it waited for its turn
                _close(recording)

    def _others_bytes(self, recording: _Recording) -> int:
        return sum(other.disk_bytes for other in self._open.values() if other is not recording)

    def _drop(self, source: Source) -> None:
        recording = self._open.pop(source)
        if recording.expiry:
            recording.expiry.cancel()
        _close(recording)


def _close(recording: _Recording) -> None:
    asyncio.get_running_loop().run_in_executor(None, recording.close)

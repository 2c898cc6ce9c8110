"""The speaker model in the engine, and one job's way through it."""

import base64
from collections import deque
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill.transcript.options import digest
from speechmill_models.engine.loop import Engine
from speechmill_models.recognition import SAMPLE_RATE
from speechmill_worker.audio.feed import FeedOptions, WindowsOf
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.context import JobContext
from speechmill_worker.speakers.clustering import Floats
from speechmill_worker.speakers.pieces import Piece

if TYPE_CHECKING:
    from speechmill_models.families.campplus.runner import CampplusRunner

_SAVED_PIECES = 128  # to a row: about four minutes of speech
_MIN_SECONDS, _MAX_SECONDS = 0.2, 6.0  # of a piece's audio, around its middle
_CHECK_SECONDS = 0.25


class Embedder(LoadedModel):
    def __init__(self, file: Path, engine: Engine, settings: Settings) -> None:
        super().__init__(engine.load(lambda: self._load(file, settings)))
        self._max_seconds = settings.max_audio_hours * 3600

    def _load(self, file: Path, settings: Settings) -> "CampplusRunner":
        from speechmill_models.families.campplus.runner import CampplusRunner
        from speechmill_models.kernels.choice import choose_kernels

        precision = settings.precision if settings.precision in ("auto", "int8") else "float32"
        kernels = choose_kernels(settings.device, precision, half="float32")
        self.device, self.precision = str(kernels.device), kernels.precision
        return CampplusRunner(file, kernels)

    def embed(
        self,
        job: JobContext,
        pieces: Sequence[Piece],
        file: BinaryIO,
        windows_of: WindowsOf,
        results: Results,
        track: int | None = None,
    ) -> Floats:
        """They are saved with the job's windows as they come, so a later attempt goes on."""
        order = sorted(range(len(pieces)), key=lambda n: (pieces[n].channel or 0, _span(pieces[n])))
        saved, embeddings = results.saved_windows(job.claim), dict[int, Floats]()
        for channel in dict.fromkeys(pieces[place].channel for place in order):
            own = [place for place in order if pieces[place].channel == channel]
            rows = {}  # the pieces of those that are still to be made, by their key
            for first in range(0, len(own), _SAVED_PIECES):
                places = own[first : first + _SAVED_PIECES]
                key = f"voices:{digest(channel, [_span(pieces[place]) for place in places])}"
                if key in saved:
                    embeddings |= dict(zip(places, _unpacked(saved[key], places), strict=True))
                else:
                    rows[key] = places
            spans = tuple(_span(pieces[place]) for places in rows.values() for place in places)
            feed = FeedOptions(self._max_seconds, channel, track=track, spans=spans)
            clips = windows_of(file, feed, lambda _: job.note_progress()) if spans else ()
            with self.sharing(), closing(self._embedded(job, (c.audio for c in clips))) as made:
                for key, places in rows.items():
                    packed = np.stack(list(islice(made, len(places)))).astype("<f2").tobytes()
                    row = {"number": -1, "embeddings": base64.b64encode(packed).decode()}
                    results.save_windows(job.claim, {key: row})
                    job.is_suspect = False
                    embeddings |= dict(zip(places, _unpacked(row, places), strict=True))
        return np.stack([embeddings[place] for place in range(len(pieces))])

    def _embedded(self, job: JobContext, clips: Iterable[Floats]) -> Generator[Floats, None, None]:
        pending: deque[Future[Floats]] = deque()

        def oldest() -> Floats:
            while not wait([pending[0]], _CHECK_SECONDS).done:
                job.note_progress(self.engine.num_steps)
            return pending.popleft().result()

        try:
            for clip in clips:
                pending.append(self.engine.submit(clip, job.claim.priority))
                while len(pending) >= 2 * self.requests_per_job:  # one batch runs, and one fills
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for future in pending:
                future.cancel()


def _span(piece: Piece) -> tuple[int, int]:
    """In samples."""
    seconds = min(max(piece.seconds, _MIN_SECONDS), _MAX_SECONDS)
    start = max(0, round((piece.start + piece.end - seconds) / 2 * SAMPLE_RATE))
    return start, start + round(seconds * SAMPLE_RATE)


def _unpacked(row: Mapping[str, Any], places: Sequence[int]) -> Floats:
    halves = np.frombuffer(base64.b64decode(row["embeddings"]), "<f2")
    return halves.reshape(len(places), -1).astype(np.float32)

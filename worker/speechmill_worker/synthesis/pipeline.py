"""One text's way to its speech: split it, speak and save the pieces, and join them."""

import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from speechmill.errors import ErrorCode, JobError
from speechmill.places.storage import Storage, pieces_key, samples_key, transcript_key
from speechmill.store.jobs.transitions import LeaseLostError
from speechmill.store.results.results import Reached, Results
from speechmill.transcript.document import TranscriptWarning
from speechmill.transcript.options import digest
from speechmill.transcript.speech import BYTES_PER_SECOND, SavedPiece
from speechmill_worker.books.book import Passage
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.context import JobContext
from speechmill_worker.synthesis.earlier import EarlierSpeech
from speechmill_worker.synthesis.pieces import Piece, split
from speechmill_worker.synthesis.reading import Reader
from speechmill_worker.synthesis.retries import Retries, Sound, Waiting

_CHECK_SECONDS = 0.1
_READS_AT_ONCE = 8  # each is a request to S3


class Pipeline:
    def __init__(
        self,
        job: JobContext,
        retries: Retries,
        earlier: EarlierSpeech,
        synthesizer: LoadedModel,
        results: Results,
        storage: Storage,
        max_seconds: float,
    ) -> None:
        self._job = job
        self._retries = retries
        self._earlier = earlier
        self._synthesizer = synthesizer
        self._results = results
        self._storage = storage
        self._max_seconds = max_seconds
        self._pending: dict[Future[Any], tuple[int, Piece, Waiting[Sound]]] = {}
        self._pieces: dict[int, SavedPiece] = {}  # by number
        self._unsaved: list[SavedPiece] = []
        self._shares: dict[int, float] = {}  # of the text, for the pieces under way
        self._chapters: dict[int, str] = {}
        self._progress = self._seconds = 0.0
        self._num_settled = 0

    def run(
        self, paragraphs: Sequence[Passage], reader: Reader
    ) -> tuple[list[SavedPiece], dict[int, str]]:
        """Stores the joined samples. Returns the pieces, and chapters' titles by their first."""
        try:
            with self._synthesizer.sharing():
                self._speak(paragraphs, reader)
        finally:
            for future in self._pending:
                future.cancel()
        pieces = [self._pieces[number] for number in range(len(self._pieces))]
        if not any(piece.sentence.takes for piece in pieces):
            reasons = (warning.message for piece in pieces for warning in piece.warnings)
            reason = next(reasons, f"it has only signs, such as {paragraphs[0].text[:20]!r}")
            raise JobError(ErrorCode.UNSPEAKABLE, f"nothing in the text can be spoken: {reason}")
        key = transcript_key(self._job.claim.job_id, self._job.claim.attempt, self._job.claim.kind)
        self._storage.write(samples_key(key), self._samples(pieces))
        return pieces, self._chapters

    def _speak(self, paragraphs: Sequence[Passage], reader: Reader) -> None:
        saved = self._results.saved_windows(self._job.claim)
        length = sum(len(paragraph.text) for paragraph in paragraphs)
        for number, piece in enumerate(split(paragraphs, reader)):
            self._job.note_progress()
            self._shares[number] = (len(piece.text) + 1) / length
            self._chapters |= {number: piece.chapter} if piece.chapter else {}
            if done := saved.pop(str(number), None):
                if done["script"] == _mark(piece):
                    self._keep(SavedPiece.model_validate(done))
                    continue
                self._results.drop_windows(
                    self._job.claim, [str(number)]
                )  # another release's split
            speaking = self._retries.speak(piece, self._earlier.sound)
            self._advance(number, piece, speaking, None)
            self._collect(timeout_seconds=0)
            while len(self._pending) >= self._synthesizer.requests_per_job:
                self._collect(_CHECK_SECONDS)
        while self._pending:
            self._collect(_CHECK_SECONDS)

    def _collect(self, timeout_seconds: float) -> None:
        done, _ = wait(self._pending, timeout_seconds, FIRST_COMPLETED)
        engines = filter(None, (self._synthesizer, self._retries.listener))
        self._job.note_progress(sum(loaded.engine.num_steps for loaded in engines))
        for future in done:
            self._advance(*self._pending.pop(future), future.result())
        if self._unsaved:
            self._save()

    def _advance(self, number: int, piece: Piece, speaking: Waiting[Sound], sent: Any) -> None:
        try:
            self._pending[speaking.send(sent)] = number, piece, speaking
        except StopIteration as stop:
            spoken: Sound = stop.value
            key = f"{pieces_key(self._job.claim.job_id)}{number}-{self._job.claim.attempt}"
            if spoken.samples:
                self._storage.write(key, [spoken.samples])
            made = SavedPiece(
                number=number,
                script=_mark(piece),
                manner=self._earlier.manner,
                key=key,
                num_bytes=len(spoken.samples),
                checksum=zlib.crc32(spoken.samples),
                sentence=spoken.sentence,
                warnings=[
                    TranscriptWarning(code=code, message=message, start=0, end=spoken.sentence.end)
                    for code, message in spoken.faults.items()
                ],
                usage=spoken.usage,
            )
            self._unsaved.append(made)
            self._keep(made)

    def _keep(self, piece: SavedPiece) -> None:
        self._pieces[piece.number] = piece
        self._progress += self._shares.pop(piece.number)
        self._seconds += piece.num_bytes / BYTES_PER_SECOND
        while self._num_settled in self._pieces:
            self._num_settled += 1
        if self._seconds > self._max_seconds:
            limit = f"{self._max_seconds / 3600:g} hours (SPEECHMILL_MAX_AUDIO_HOURS)"
            raise JobError(ErrorCode.TOO_LONG, f"the speech would last more than {limit}")

    def _save(self) -> None:
        rows = {str(piece.number): piece.model_dump() for piece in self._unsaved}
        reached = Reached(min(1, self._progress), self._seconds, self._num_settled)
        try:
            self._results.save_windows(self._job.claim, rows, reached)
        except LeaseLostError:  # the job may be deleted, and its folder with it
            for piece in self._unsaved:
                self._storage.delete(piece.key)
            raise
        self._unsaved = []
        self._job.is_suspect = False

    def _samples(self, pieces: list[SavedPiece]) -> Iterator[bytes]:
        lost = []
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            for start in range(0, len(pieces), _READS_AT_ONCE):
                some = pieces[start : start + _READS_AT_ONCE]
                for piece, samples in zip(some, pool.map(self._storage.piece, some), strict=True):
                    self._job.note_progress()
                    if samples is None:
                        lost.append(str(piece.number))
                    elif not lost:
                        yield samples
        if lost:
            self._results.drop_windows(self._job.claim, lost)
            message = f"{len(lost)} saved pieces are gone from storage or damaged there"
            raise JobError(ErrorCode.READ_FAILED, message)


def _mark(piece: Piece) -> str:
    return digest(piece.text, piece.script.text, piece.sentence, piece.boundary)

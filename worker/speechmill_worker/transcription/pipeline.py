"""One file's way to a transcript: decode, find speech, read the windows, assemble."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib.metadata import version
from typing import BinaryIO

from speechmill import locations
from speechmill.recipe import Options, Recipe
from speechmill.store.results import Reached, Results
from speechmill.transcript import Provenance, Transcript
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_models.whisper.request import WhisperRequest, WhisperResult
from speechmill_worker.audio.decoder import Decoder
from speechmill_worker.audio.mono import Samples
from speechmill_worker.audio.windows import Window, cut_windows
from speechmill_worker.leases import Lease
from speechmill_worker.transcription.assembly import (
    Settled,
    assemble,
    main_language,
    settle,
    strays,
)
from speechmill_worker.transcription.reading import Reader, Reading, read_window
from speechmill_worker.transcription.recognizer import Recognizer

_READING_VERSION = 1  # raise it when Reading changes: older saved windows are then read again
_CHECK_SECONDS = 0.1


class Pipeline:
    def __init__(
        self,
        lease: Lease,
        recipe: Recipe,
        recognizer: Recognizer,
        results: Results,
        max_seconds: float,
    ) -> None:
        self._lease = lease
        self._claim = lease.claim
        self._recipe = recipe
        self._recognizer = recognizer
        self._results = results
        self._max_seconds = max_seconds
        self._saved = results.saved_windows(lease.claim)
        self._pending: dict[Future[WhisperResult], tuple[int, str, Reader]] = {}
        self._readings: dict[int, Reading] = {}  # by number
        self._settled = Settled(recipe.options.language)
        self._passed_samples = 0  # read, or found to hold no speech
        self._is_first_pass = True

    def run(self, file: BinaryIO) -> Transcript:
        try:
            with self._recognizer.sharing():
                decoder = self._read_file(file)
        finally:
            for future in self._pending:
                future.cancel()
        return assemble(self._in_order(), decoder, self._provenance())

    def _in_order(self) -> list[Reading]:
        return [self._readings[number] for number in sorted(self._readings)]

    def _read_file(self, file: BinaryIO) -> Decoder:
        options = self._recipe.options
        decoder = Decoder(file, self._max_seconds)
        self._read(self._windows(decoder), options, decoder)
        # A short or accented passage is often taken for another language. Such windows are read
        # again in the file's own, from a second pass so that no audio has to be kept.
        language = main_language(self._readings.values())
        if numbers := strays(self._in_order(), language):
            self._is_first_pass = False
            windows = self._windows(Decoder(file, self._max_seconds))
            again = (pair for pair in windows if pair[0] in numbers)
            self._read(again, options.model_copy(update={"language": language}), decoder)
        return decoder

    def _windows(self, decoder: Decoder) -> Iterator[tuple[int, Window]]:
        def blocks() -> Iterator[Samples]:
            for block in decoder.blocks():
                self._lease.note_progress()
                yield block

        return enumerate(cut_windows(self._recognizer.detector.score(blocks())))

    def _read(
        self, windows: Iterable[tuple[int, Window]], options: Options, decoder: Decoder
    ) -> None:
        previous_end = 0
        for number, window in windows:
            self._passed_samples += window.start_sample - previous_end
            previous_end = window.end_sample
            key = f"{_READING_VERSION}:{window.start_sample}:{window.end_sample}:{options.language}"
            if key in self._saved:
                self._keep(number, Reading.model_validate(self._saved.pop(key)))
                continue
            reader = read_window(window, options)
            self._pending[self._submit(next(reader))] = number, key, reader
            self._collect(decoder, timeout_seconds=0)
            while len(self._pending) >= self._recognizer.windows_per_job:
                self._collect(decoder, _CHECK_SECONDS)
        while self._pending:
            self._collect(decoder, _CHECK_SECONDS)

    def _submit(self, request: WhisperRequest) -> Future[WhisperResult]:
        return self._recognizer.engine.submit(request, self._claim.priority)

    def _collect(self, decoder: Decoder, timeout_seconds: float) -> None:
        """Take the results that are ready, and save the windows that they finish."""
        done, _ = wait(self._pending, timeout_seconds, FIRST_COMPLETED)
        self._lease.note_progress(self._recognizer.engine.num_steps)
        finished = {}
        for future in done:
            number, key, reader = self._pending.pop(future)
            try:
                self._pending[self._submit(reader.send(future.result()))] = number, key, reader
            except StopIteration as stop:
                finished[key] = stop.value.model_dump() | {"number": number}
                self._keep(number, stop.value)
        if finished:
            if self._is_first_pass:
                self._settled.advance(self._readings)
            total = decoder.expected_seconds
            seconds = min(self._passed_samples / SAMPLE_RATE, total)
            reached = Reached(seconds / total, seconds, self._settled.count)
            self._results.save_windows(self._claim, finished, reached)
            self._lease.is_suspect = False
            self._lease.note_audio(seconds)

    def _keep(self, number: int, reading: Reading) -> None:
        reading.number = number
        if stray := self._readings.get(number):
            reading = settle(stray, reading)
        self._readings[number] = reading
        self._passed_samples += reading.end_sample - reading.start_sample

    def _provenance(self) -> Provenance:
        recipe = self._recipe
        return Provenance(
            source=locations.display(self._claim.source),
            source_version=self._claim.source_version,
            model=recipe.model,
            revision=recipe.revision,
            options=recipe.options,
            device=self._recognizer.device,
            precision=self._recognizer.precision,
            software=f"speechmill {version('speechmill')}",
        )

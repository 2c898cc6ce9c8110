"""One file's way to a transcript: decode, find speech, read the windows, assemble."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from importlib.metadata import version
from typing import BinaryIO

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.recipe import Options
from speechmill.store.results import Results
from speechmill.transcript import Provenance, Transcript
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_models.whisper.request import WhisperResult
from speechmill_worker.audio.decoder import Decoder
from speechmill_worker.audio.mono import Samples
from speechmill_worker.audio.windows import Window, cut_windows
from speechmill_worker.leases import Lease
from speechmill_worker.transcription.assembly import assemble, is_stray, main_language, settle
from speechmill_worker.transcription.reading import Reader, Reading, read_window
from speechmill_worker.transcription.recognizer import Recognizer

_READING_VERSION = 1  # raise it when Reading changes: older saved windows are then read again
_CHECK_SECONDS = 0.25


class Pipeline:
    def __init__(
        self, lease: Lease, recognizer: Recognizer, results: Results, max_seconds: float
    ) -> None:
        self._lease = lease
        self._claim = lease.claim
        self._recognizer = recognizer
        self._results = results
        self._max_seconds = max_seconds
        self._saved = results.saved_windows(lease.claim)
        self._pending: dict[Future[WhisperResult], tuple[str, Reader]] = {}
        self._readings: dict[int, Reading] = {}  # by first sample
        self._passed_samples = 0  # read, or found to hold no speech

    def run(self) -> Transcript:
        try:
            with locations.to_path(self._claim.source).open("rb") as file:
                self._check_unchanged(file)
                with self._recognizer.sharing():
                    decoder = self._read_file(file)
                self._check_unchanged(file)
        except OSError as error:
            raise JobError.from_read(error) from error
        finally:
            for future in self._pending:
                future.cancel()
        readings = [self._readings[start] for start in sorted(self._readings)]
        return assemble(readings, decoder, self._provenance())

    def _read_file(self, file: BinaryIO) -> Decoder:
        options = self._claim.recipe.options
        decoder = Decoder(file, self._max_seconds)
        self._read(self._windows(decoder), options, decoder)
        # A short or accented passage is often taken for another language. Such windows are read
        # again in the file's own, from a second pass so that no audio has to be kept.
        language = main_language(self._readings.values())
        if strays := {s for s, reading in self._readings.items() if is_stray(reading, language)}:
            windows = self._windows(Decoder(file, self._max_seconds))
            again = (window for window in windows if window.start_sample in strays)
            self._read(again, options.model_copy(update={"language": language}), decoder)
        return decoder

    def _windows(self, decoder: Decoder) -> Iterator[Window]:
        def blocks() -> Iterator[Samples]:
            for block in decoder.blocks():
                self._lease.note_progress()
                yield block

        return cut_windows(self._recognizer.detector.score(blocks()))

    def _read(self, windows: Iterable[Window], options: Options, decoder: Decoder) -> None:
        previous_end = 0
        for window in windows:
            self._passed_samples += window.start_sample - previous_end
            previous_end = window.end_sample
            key = f"{_READING_VERSION}:{window.start_sample}:{window.end_sample}:{options.language}"
            if key in self._saved:
                self._keep(Reading.model_validate(self._saved.pop(key)))
                continue
            reader = read_window(window, options)
            self._pending[self._recognizer.engine.submit(next(reader))] = key, reader
            self._collect(decoder, timeout_seconds=0)
            while len(self._pending) >= self._recognizer.windows_per_job:
                self._collect(decoder, _CHECK_SECONDS)
        while self._pending:
            self._collect(decoder, _CHECK_SECONDS)

    def _collect(self, decoder: Decoder, timeout_seconds: float) -> None:
        """Take the results that are ready, and save the windows that they finish."""
        engine = self._recognizer.engine
        done, _ = wait(self._pending, timeout_seconds, FIRST_COMPLETED)
        self._lease.note_progress(engine.num_steps)
        finished = {}
        for future in done:
            key, reader = self._pending.pop(future)
            try:
                self._pending[engine.submit(reader.send(future.result()))] = key, reader
            except StopIteration as stop:
                finished[key] = stop.value.model_dump()
                self._keep(stop.value)
        if finished:
            total = decoder.expected_seconds
            seconds = min(self._passed_samples / SAMPLE_RATE, total)
            self._results.save_windows(self._claim, finished, seconds / total, seconds)

    def _keep(self, reading: Reading) -> None:
        if stray := self._readings.get(reading.start_sample):
            reading = settle(stray, reading)
        self._readings[reading.start_sample] = reading
        self._passed_samples += reading.end_sample - reading.start_sample

    def _check_unchanged(self, file: BinaryIO) -> None:
        if locations.version_of(os.fstat(file.fileno())) != self._claim.source_version:
            message = "the file changed after it was listed; run the command again to take it"
            raise JobError(ErrorCode.SOURCE_CHANGED, message)

    def _provenance(self) -> Provenance:
        recipe = self._claim.recipe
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

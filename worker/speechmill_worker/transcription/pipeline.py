"""One file's way to a transcript: decode, find speech, read the windows, assemble."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO

from speechmill.store.results.results import Reached, Results
from speechmill.transcript.document import Provenance, Transcript
from speechmill.transcript.options import REDACTED_LANGUAGE, Options
from speechmill.transcript.redaction.redactor import check_language, may_lose
from speechmill_models.recognition import SAMPLE_RATE, RecognitionResult
from speechmill_worker.audio.channels import distinct_channels
from speechmill_worker.audio.decode.track_choice import chosen_tracks
from speechmill_worker.audio.feed import Decoded, FeedOptions
from speechmill_worker.audio.speech.windows import OVERLAP_FRAMES, Window
from speechmill_worker.context import JobContext
from speechmill_worker.transcription.assembly import assemble
from speechmill_worker.transcription.language import Settled, is_sure, main_language, settle, strays
from speechmill_worker.transcription.readers.asking import Ask, Reader
from speechmill_worker.transcription.reading import VERSION, Reading
from speechmill_worker.transcription.recognizer import LoadedRecognizer
from speechmill_worker.transcription.script import convert
from speechmill_worker.transcription.seams import drop_lead
from speechmill_worker.transcription.timing import finish

_CHECK_SECONDS = 0.25


@dataclass
class _Track:
    """One channel of a sound track, or the mix of all."""

    number: int | None
    channel: int | None
    decoded: Decoded = field(default_factory=Decoded)
    readings: dict[int, Reading] = field(default_factory=dict)  # by number

    def in_order(self) -> list[Reading]:
        return [self.readings[number] for number in sorted(self.readings)]


class Pipeline:
    def __init__(
        self,
        job: JobContext,
        options: Options,
        recognizer: LoadedRecognizer,
        results: Results,
        max_seconds: float,
    ) -> None:
        self._job = job
        self._options = options
        self._recognizer = recognizer
        self._results = results
        self._max_seconds = max_seconds
        self._saved = results.saved_windows(job.claim)
        self._pending: dict[Future[RecognitionResult], tuple[int, str, Reader]] = {}
        self._unjoined: dict[int, tuple[str, Reading]] = {}  # read, but waiting for the one before
        self._tracks: list[_Track] = []
        self._settled = Settled(options.sole_language)
        self._passed_samples = 0  # read, or found to hold no speech
        self._is_first_pass = True

    def run(self, file: BinaryIO, provenance: Provenance) -> Transcript:
        for number in chosen_tracks(file, self._options.tracks):
            channels: list[int] | list[None] = [None]
            if self._options.split_channels:
                tick = self._job.note_progress
                channels = distinct_channels(file, self._max_seconds, tick, number)
            self._tracks += (_Track(number, channel) for channel in channels)
        try:
            with self._recognizer.sharing():
                for track in self._tracks:
                    self._read(track, self._windows(track, file), {})
                self._is_first_pass = False
                for track in self._tracks:
                    self._read_strays(track, file)
        finally:
            for future in self._pending:
                future.cancel()
        return assemble(self._all_readings(), self._decoded(), provenance)

    def _decoded(self) -> Decoded:
        """The longest track's, with the warnings of all."""
        each = {track.number: track.decoded for track in self._tracks}
        warnings = [w.model_copy(update={"track": n}) for n, d in each.items() for w in d.warnings]
        return replace(max(each.values(), key=lambda d: d.duration), warnings=warnings)

    def _all_readings(self) -> list[Reading]:
        return [reading for track in self._tracks for reading in track.in_order()]

    def _read_strays(self, track: _Track, file: BinaryIO) -> None:
        """A short or accented passage is often taken for another language.

        It is read again in its neighbours', from a second pass so that no audio is kept.
        """
        readings = track.in_order()
        language = main_language(readings if any(map(is_sure, readings)) else self._all_readings())
        if expected := strays(readings, language):
            windows = self._windows(_Track(track.number, track.channel), file)
            self._read(track, (pair for pair in windows if pair[0] in expected), expected)

    def _windows(self, track: _Track, file: BinaryIO) -> Iterator[tuple[int, Window]]:
        def tell(decoded: Decoded) -> None:
            self._job.note_progress()
            track.decoded = decoded

        options, capabilities = self._options, self._recognizer.capabilities
        # Windows are joined by their words' times. Two translations have no words in common.
        overlap = OVERLAP_FRAMES if capabilities.has_times and options.task != "translate" else 0
        skips_nothing = bool(options.instruction)  # which may be about music, or any other sound
        order = FeedOptions(
            self._max_seconds,
            track.channel,
            capabilities.max_seconds,
            overlap,
            skips_nothing,
            track.number,
        )
        return enumerate(self._recognizer.windows_of(file, order, tell))

    def _read(
        self, track: _Track, windows: Iterable[tuple[int, Window]], languages: dict[int, str]
    ) -> None:
        previous_end = 0
        for number, window in windows:
            if self._is_first_pass:
                self._passed_samples += window.own_samples.start - previous_end
                previous_end = window.own_samples.stop
            options = self._options
            if number in languages:
                options = options.model_copy(update={"language": languages[number]})
            spoken = options.sole_language
            origin = f"{track.number}/{track.channel}" if track.number else track.channel
            key = f"{VERSION}:{origin}:{window.start_sample}:{window.end_sample}:{spoken}"
            if key in self._saved:
                self._keep(track, Reading.model_validate(self._saved.pop(key) | {"number": number}))
                continue
            reader = self._recognizer.read(window, options)
            self._pending[self._submit(next(reader))] = number, key, reader
            self._collect(track, timeout_seconds=0)
            while len(self._pending) >= self._recognizer.requests_per_job:
                self._collect(track, _CHECK_SECONDS)
        while self._pending:
            self._collect(track, _CHECK_SECONDS)

    def _submit(self, ask: Ask) -> Future[RecognitionResult]:
        return self._recognizer.submit(self._job, ask)

    def _collect(self, track: _Track, timeout_seconds: float) -> None:
        """Take the results that are ready, and save the windows that they finish."""
        done, _ = wait(self._pending, timeout_seconds, FIRST_COMPLETED)
        self._job.note_progress(self._recognizer.engine.num_steps)
        for future in done:
            number, key, reader = self._pending.pop(future)
            try:
                self._pending[self._submit(reader.send(future.result()))] = number, key, reader
            except StopIteration as stop:
                stop.value.number = number
                self._unjoined[number] = key, stop.value
        if done and (finished := self._join(track)):
            # The text of several channels has its order only at the end.
            if self._is_first_pass and len(self._tracks) == 1:
                self._settled.advance(track.readings)
            total = self._tracks[0].decoded.expected_seconds
            seconds = min(self._passed_samples / SAMPLE_RATE / len(self._tracks), total)
            reached = Reached(seconds / total, seconds, self._settled.count)
            self._results.save_windows(self._job.claim, self._storable(finished), reached)
            self._job.is_suspect = False

    def _storable(self, readings: dict[str, Reading]) -> dict[str, Any]:
        """What is redacted is known only at the end, so a window with a number is not saved."""
        is_english = self._options.task == "translate"

        def is_safe(reading: Reading) -> bool:
            if is_sure(reading) and not is_english:  # fail now, and not hours later
                check_language(reading.segments)
            edges = filter(None, (reading.last_word, reading.next_word))
            text = " ".join([*(s.text for s in reading.segments), *(w.word for w in edges)])
            languages = {segment.language for segment in reading.segments}
            return (is_english or languages <= {REDACTED_LANGUAGE}) and not may_lose(text)

        is_redacted = self._job.claim.options.redact
        return {k: r.model_dump() for k, r in readings.items() if not is_redacted or is_safe(r)}

    def _join(self, track: _Track) -> dict[str, Reading]:
        finished = {}
        unread = {number for number, _, _ in self._pending.values()}
        for number, (key, reading) in sorted(self._unjoined.items()):
            if reading.has_lead:
                if number - 1 in unread:
                    continue
                waiting = self._unjoined.get(number - 1)
                before = waiting[1] if waiting else track.readings.get(number - 1)
                is_next = before and before.end_sample == reading.start_sample
                drop_lead(reading, before if is_next else None)
            finish(reading, track.channel, track.number)
            for segment in reading.segments:
                convert(segment, self._options.script)
            finished[key] = reading
            self._keep(track, self._unjoined.pop(number)[1])
        return finished

    def _keep(self, track: _Track, reading: Reading) -> None:
        if stray := track.readings.get(reading.number):
            reading = settle(stray, reading)
        else:
            self._passed_samples += reading.end_sample - reading.start_sample
        track.readings[reading.number] = reading

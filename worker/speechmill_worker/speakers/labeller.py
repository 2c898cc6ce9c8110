"""Give every word of a finished transcript its speaker."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import filterfalse, islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from speechmill.errors import ErrorCode, JobError
from speechmill.settings import Settings
from speechmill.store.results.results import Results
from speechmill.transcript.document import Segment, Transcript, TranscriptWarning
from speechmill.transcript.options import Options
from speechmill.transcript.segments import split, spoken_by, with_segments
from speechmill.transcript.speakers import counts_of, speaker_id
from speechmill_models.engine.loop import Engine
from speechmill_models.errors import ModelError
from speechmill_worker.audio.channels import channel_powers
from speechmill_worker.audio.feed import WindowsOf
from speechmill_worker.context import JobContext
from speechmill_worker.speakers.clustering import label_by_voice
from speechmill_worker.speakers.embedder import Embedder
from speechmill_worker.speakers.microphones import label_by_channel, picked_up
from speechmill_worker.speakers.pieces import Piece, pieces_of, words_of

KeyT = TypeVar("KeyT")


class Labeller:
    def __init__(
        self,
        find_model: Callable[[], Path],
        engine: Engine,
        windows_of: Callable[[], WindowsOf],
        settings: Settings,
    ) -> None:
        self._load = lambda: Embedder(find_model(), engine, settings)
        self._windows_of = windows_of
        self._max_seconds = settings.max_audio_hours * 3600
        self._loading: Future[Embedder] | None = None
        self._lock = threading.Lock()

    def load(self) -> Future[Embedder]:
        """In a thread of its own, since a download may take longer than a job may stand still."""
        with self._lock:
            if not self._loading or (self._loading.done() and self._loading.exception()):
                self._loading = ThreadPoolExecutor(1).submit(self._load)
            return self._loading

    def label(
        self,
        job: JobContext,
        transcript: Transcript,
        options: Options,
        file: BinaryIO,
        results: Results,
    ) -> Transcript:
        if not (words := words_of(transcript.segments)):
            return transcript
        counts, names = counts_of(options.speaker_count), dict(enumerate(options.channel_names))
        track = transcript.segments[0].track
        powers = channel_powers(file, self._max_seconds, job.note_progress, track)
        labels: Sequence[int | None] | None = None
        if words[0].channel is None:
            found = label_by_channel(words, powers)
            labels = None if found is None else found.tolist()
        elif len({word.channel for word in words}) > 1:
            transcript = _without(transcript, picked_up(words, powers).tolist())
            words = words_of(transcript.segments)
            labels = [word.channel for word in words]
        elif names and powers.is_alone(words[0].channel or 0):  # the other side said nothing
            labels = [word.channel for word in words]
        if labels and (names or len(set(labels)) in counts):
            return _labelled(transcript, labels, names)
        if names:
            message = "its channels do not differ, so they could not be named as speakers"
            warning = TranscriptWarning(
                code="same_channels", message=message, start=0, end=transcript.duration
            )
            transcript = transcript.model_copy(update={"warnings": [warning, *transcript.warnings]})
            if not options.speakers:
                return transcript
        return _labelled(transcript, self._by_voice(job, words, counts, file, track, results), {})

    def _by_voice(
        self,
        job: JobContext,
        words: Sequence[Piece],
        counts: range,
        file: BinaryIO,
        track: int | None,
        results: Results,
    ) -> list[int]:
        if counts[-1] == 1:
            return [0] * len(words)
        try:
            embedder = job.wait_for(self.load())
        except ModelError as error:
            raise JobError(ErrorCode.MODEL_UNAVAILABLE, str(error)) from error
        pieces = pieces_of(words)
        embeddings = embedder.embed(job, pieces, file, self._windows_of(), results, track)
        labels = label_by_voice(pieces, embeddings, counts)
        return list(map(int, np.repeat(labels, [piece.num_words for piece in pieces])))


def _runs(transcript: Transcript, keys: Sequence[KeyT]) -> list[tuple[KeyT, Segment]]:
    """The segments, cut wherever the words' keys change, in the order of time."""
    ahead = iter(keys)
    runs = [
        run
        for segment in transcript.segments
        for run in split(segment, list(islice(ahead, len(segment.words) or 1)))
    ]
    return sorted(runs, key=lambda run: run[1].start)


def _labelled(
    transcript: Transcript, labels: Sequence[int | None], names: Mapping[int, str]
) -> Transcript:
    runs = _runs(transcript, labels)
    ids = {label: speaker_id(n) for n, label in enumerate(dict.fromkeys(key for key, _ in runs))}
    segments = [spoken_by(segment, ids[label]) for label, segment in runs]
    return with_segments(
        transcript, segments, {ids[n]: names[n] for n in names.keys() & ids.keys()}
    )


def _without(transcript: Transcript, is_dropped: Sequence[bool]) -> Transcript:
    """A warning about nothing but the dropped words goes with them."""
    runs = _runs(transcript, is_dropped)

    def is_moot(warning: TranscriptWarning) -> bool:
        under = {
            dropped
            for dropped, s in runs
            if s.channel == warning.channel and s.start < warning.end and s.end > warning.start
        }
        return under == {True}

    transcript = with_segments(transcript, [s for dropped, s in runs if not dropped], {})
    return transcript.model_copy(
        update={"warnings": list(filterfalse(is_moot, transcript.warnings))}
    )

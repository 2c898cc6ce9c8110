"""Pass on what a worker's jobs have done, as they go, for the throughput chart."""

import threading

from speechmill.store.activity import Activity


class ThroughputMeter:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._audio_seconds, self._num_files = 0.0, 0
        self._counting = threading.Lock()

    def add(self, audio_seconds: float = 0, num_files: int = 0) -> None:
        with self._counting:
            self._audio_seconds += audio_seconds
            self._num_files += num_files

    def flush(self) -> None:
        with self._counting:
            done = self._audio_seconds, self._num_files
            self._audio_seconds, self._num_files = 0.0, 0
        if any(done):
            self._activity.add(*done)

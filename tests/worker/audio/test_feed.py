import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from harness.media import encode
from harness.waiting import wait_until
from speechmill.errors import JobError
from speechmill_worker.audio.feed import FeedOptions, windows_of
from speechmill_worker.audio.feeders import Feeders
from speechmill_worker.audio.speech.silero import GRAPH_FILE, PUBLISHED
from speechmill_worker.audio.speech.vad import SpeechDetector
from tests.worker.audio.silero_graph import GRAPH

ORDER = FeedOptions(3600, None, 30, 0)


@pytest.fixture(scope="module")
def feeders():
    feeders = Feeders(1)
    yield feeders
    [feeder] = feeders._feeders
    feeder.control.close()
    assert feeder.process.wait(10) == 0


@pytest.fixture
def recording(tmp_path, welcome):
    encode(path := tmp_path / "cut.wav", np.tile(welcome, 20))
    os.truncate(path, path.stat().st_size * 9 // 10)
    with path.open("rb") as file:
        yield file


def read(windows_of, file):
    told = []
    windows = windows_of(file, ORDER, told.append)
    return [(w.start_sample, w.audio.tobytes(), w.speech.tobytes()) for w in windows], told


def test_the_detector_equals_the_published_network(welcome):
    audio = np.tile(welcome, 3)[: 512 * 500]
    ours = np.concatenate([scores for _, scores in SpeechDetector().score([audio])])
    state = np.zeros((1, 1, 128), np.float32)
    frames = sliding_window_view(np.pad(audio, (64, 0)), 576)[::512].copy()
    inputs = {"input": frames, "h": state, "c": state}
    published = onnxruntime.InferenceSession(PUBLISHED / "silero_vad_16k_sequence.onnx")
    [theirs] = published.run(["speech_probs"], inputs)
    assert np.ptp(theirs) > 0.9
    np.testing.assert_allclose(ours, theirs.ravel(), atol=1e-4)


def test_the_graph_is_built_from_its_source():
    assert onnx.load(GRAPH_FILE) == onnx.parser.parse_model(GRAPH)


def test_a_feeder_gives_what_a_thread_does(feeders, recording):
    windows, told = read(feeders.windows_of, recording)
    assert (windows, told) == read(partial(windows_of, SpeechDetector()), recording)
    assert len(windows) > 3
    assert [warning.code for warning in told[-1].warnings] == ["truncated"]


def test_a_bad_file_keeps_its_cause(feeders):
    with Path(__file__).open("rb") as file, pytest.raises(JobError) as caught:
        read(feeders.windows_of, file)
    assert caught.value.code == "not_audio"


def test_a_reading_that_is_given_up_leaves_the_file_closed(feeders, recording):
    def is_open():
        descriptors = Path(f"/proc/{feeders._feeders[0].process.pid}/fd").iterdir()
        return recording.name in map(os.path.realpath, descriptors)

    windows = feeders.windows_of(recording, ORDER, lambda _: None)
    next(windows)
    assert is_open()
    windows.close()
    wait_until(lambda: not is_open())


def test_a_feeder_that_dies_fails_its_reading_and_is_replaced(feeders, recording):
    windows, process = feeders.windows_of(recording, ORDER, print), feeders._feeders[0].process
    next(windows)
    process.send_signal(signal.SIGKILL)
    process.wait()
    with pytest.raises(JobError, match="died"):
        list(windows)
    assert len(read(feeders.windows_of, recording)[0]) > 3

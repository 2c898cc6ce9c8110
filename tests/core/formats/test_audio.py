import io
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill.formats.audio import WAV, LiveEncoder, Tags, encode_whole, wav_header
from speechmill.formats.table import (
    AUDIO_FORMATS,
)
from speechmill.transcript.speech import Chapter
from speechmill_worker.audio.conversion import as_pcm, convert
from tests.cli.sounds import RATE, samples_of


def tone(seconds, rate=RATE):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)).astype(np.float32)


def pitch(audio):
    return np.abs(np.fft.rfft(audio)).argmax() * RATE / len(audio)


@pytest.mark.parametrize("name", AUDIO_FORMATS)
def test_each_format_holds_all_the_sound_and_states_its_length(name):
    pcm = as_pcm(np.concatenate([tone(2), np.zeros(RATE // 2), tone(0.501)]))
    blocks = [pcm[:1002], b"", pcm[1002:]]
    whole = b"".join(encode_whole(blocks, len(pcm), AUDIO_FORMATS[name].codec))
    audio, stated = samples_of(whole, name)
    assert pitch(audio) == pytest.approx(440, abs=2)
    if name in ("aac", "m4b"):  # which have whole frames
        assert 0 <= len(audio) - len(pcm) // 2 <= 2048
    else:
        assert len(audio) == pytest.approx(len(pcm) // 2, abs=RATE / 1000 * (name == "mp3"))
        assert stated == pytest.approx(3.001, abs=0.07 if name == "mp3" else 0.01)
    if name in ("wav", "flac", "pcm"):
        assert np.array_equal(audio, samples_of(pcm, "pcm")[0])

    if name == "m4b":  # which is written only whole
        return
    encoder = LiveEncoder(AUDIO_FORMATS[name].codec)
    live = b"".join([*map(encoder.push, blocks), encoder.finish()])
    assert 0 <= len(samples_of(live, name)[0]) - len(pcm) // 2 <= 2048


@pytest.mark.parametrize("name", ["m4b", "mp3"])
def test_hundreds_of_chapters_are_kept(name):
    chapters = [Chapter(title=f"Ü {n}", start=n / 100, end=(n + 1) / 100) for n in range(300)]
    pcm, tags = as_pcm(tone(3)), Tags({}, chapters)
    whole = b"".join(encode_whole([pcm], len(pcm), AUDIO_FORMATS[name].codec, tags))
    with av.open(io.BytesIO(whole)) as file:
        assert [c["metadata"]["title"] for c in file.chapters()] == [c.title for c in chapters]


def test_a_long_wav_is_streamed_with_the_header_that_soundfile_gives_a_short_one():
    pcm = as_pcm(tone(1))
    assert list(encode_whole([pcm], len(pcm), WAV)) == [wav_header(len(pcm)) + pcm]
    assert next(encode_whole([], 1 << 30, WAV)) == wav_header(1 << 30)


def test_encoding_takes_no_more_memory_for_longer_speech():
    second = as_pcm(np.random.default_rng(0).uniform(-1, 1, RATE))
    tracemalloc.start()
    flac = AUDIO_FORMATS["flac"].codec
    size = sum(map(len, encode_whole((second for _ in range(600)), 600 * len(second), flac)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6 < size / 5


@settings(max_examples=25)
@given(st.floats(0.25, 4), st.sampled_from([16_000, 22_050, RATE]))
def test_a_change_of_pace_keeps_the_pitch_and_the_last_sound(speed, rate):
    audio = convert(tone(2, rate), rate, RATE, speed)
    assert len(audio) == pytest.approx(2 * RATE / speed, abs=1)
    assert pitch(audio) == pytest.approx(440, abs=5)
    assert np.abs(audio[-round(0.06 * RATE / min(speed, 1)) :]).max() > 0.1

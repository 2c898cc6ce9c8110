"""Mixing down, levels, and telling channels apart."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.media import RATE, decode, encode, silence, tone
from speechmill_worker.audio.channels import distinct_channels
from speechmill_worker.audio.decode.decoder import Decoder
from speechmill_worker.audio.mix.levels import levelled
from speechmill_worker.audio.mix.mixing import mixed
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES, SpeechDetector

SECONDS = 16
TIME = np.arange(SECONDS * RATE) / RATE
LATE = TIME > 9.3
QUIET = silence(SECONDS)


def noise(level, seed=0):
    return np.random.default_rng(seed).normal(0, level, len(TIME))


def timecode():
    half_periods = np.repeat(np.random.default_rng(0).integers(1, 3, len(TIME) // 8), 8)
    return 0.3 * np.sign(np.sin(half_periods.cumsum() * np.pi / 8 + 0.1))


def music():
    hertz = 220 * 2 ** (np.random.default_rng(0).integers(0, 24, 4 * SECONDS) / 12)
    phase = 2 * np.pi * hertz.repeat(RATE // 4) * TIME
    return 0.3 * np.exp(-8 * (TIME % 0.25)) * sum(np.sin(n * phase) / n for n in (1, 2, 3))


@pytest.fixture(scope="module")
def voices(lighthouse):
    return lighthouse[: 2 * len(TIME)].reshape(2, -1)


def heard(channels):
    blocks = np.array_split(np.atleast_2d(channels).astype(np.float32), 7, axis=1)
    return np.concatenate(list(levelled(mixed(blocks))))


def intact_share(audio, speech):
    """Of the speech's frames, those whose spectrum the audio has, at any level."""
    found, wanted = (
        np.abs(np.fft.rfft(signal.reshape(-1, FRAME_SAMPLES) * np.hanning(FRAME_SAMPLES)))
        for signal in (audio, speech)
    )
    norms = np.linalg.norm(wanted, axis=1)
    likeness = (found * wanted).sum(1) / (np.linalg.norm(found, axis=1) * norms + 1e-20)
    return (likeness[norms > norms.mean() / 3] > 0.9).mean()


MIXES = {
    "inverted midway": lambda a: [a, np.where(LATE, -a, a)],
    "inverted and delayed": lambda a: [a, -0.8 * np.roll(a, 5)],
    "noise": lambda a: [noise(0.3), 0.2 * a],
    "noise midway": lambda a: [np.where(LATE, noise(0.3), a), a],
    "sides swap": lambda a: [np.where(LATE, noise(0.3), a), np.where(LATE, a, noise(0.3))],
    "hum": lambda a: [tone(SECONDS, 50), 0.1 * a],
    "tone": lambda a: [0.1 * a, tone(SECONDS, 1000)],
    "timecode": lambda a: [timecode(), 0.1 * a],
    "music": lambda a: [music(), 0.1 * a],
    "music midway": lambda a: [np.where(LATE, music(), a), a],
    "turns, 30 dB apart": lambda a: [a * ~LATE + noise(0.003), 0.03 * a * LATE + noise(3e-5, 1)],
    "one of sixteen": lambda a: [0.2 * a if n == 11 else noise(0.02, n) for n in range(16)],
}


@pytest.mark.parametrize("kind", MIXES)
def test_the_mix_neither_cancels_nor_buries_speech(voices, kind):
    assert intact_share(heard(MIXES[kind](voices[0])), voices[0]) > 0.93


def test_two_people_who_talk_at_once_are_both_in_the_mix(voices):
    audio = heard(voices)
    assert min(abs(np.corrcoef(audio, voice)[0, 1]) for voice in voices) > 0.4


def test_a_change_of_channel_does_not_click():
    low = tone(SECONDS, 200)
    audio = heard([np.where(LATE, 0, low) * np.minimum(1, abs(TIME - 9.3)), -low])
    assert np.abs(np.diff(audio)).max() < 1.2 * np.abs(np.diff(low)).max()


def test_ordinary_audio_passes_unchanged(voices):
    np.testing.assert_array_equal(heard(voices[0]), voices[0])
    np.testing.assert_allclose(heard([voices[0], 0.8 * voices[0]]), 0.9 * voices[0], atol=1e-6)


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 70_000)), min_size=1, max_size=4))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_every_sample_comes_out_once_whatever_the_blocks(voices, shapes):
    blocks = [np.resize(voices, shape) for shape in shapes]
    audio = np.concatenate([silence(0), *levelled(mixed(blocks))])
    assert (len(audio), audio.dtype) == (sum(count for _, count in shapes), np.float32)
    assert np.isfinite(audio).all()


def detected(audio):
    return np.concatenate([scores for _, scores in SpeechDetector().score([audio])]) > 0.5


LEVELS = {
    "very quiet": lambda a: np.round(a * 0.005 * 32768) / 32768,
    "quiet after loud": lambda a: np.where(LATE, 0.005 * a, a),
    "loud after quiet": lambda a: np.where(LATE, a, 0.005 * a),
    "offset": lambda a: 0.02 * a + 0.3,
    "on the scale of integers": lambda a: 32768 * a,
    "a hundred times too large": lambda a: 100 * a,
}


@pytest.mark.parametrize("kind", LEVELS)
def test_speech_at_any_level_is_heard(voices, kind):
    audio = heard(LEVELS[kind](voices[0]))
    assert detected(audio)[detected(voices[0])].mean() > 0.95
    assert all(0.02 < part.std() < 0.3 for part in (audio[LATE], audio[~LATE]))
    assert abs(audio.mean()) < 0.005


@pytest.mark.parametrize("amplitude", [3, 10, 1000])
@pytest.mark.parametrize("seconds", [0.15, 1])
def test_a_bang_is_turned_down_alone(voices, amplitude, seconds):
    is_bang = abs(TIME - 4.5) < seconds / 2
    audio = heard(np.where(is_bang, noise(amplitude), voices[0]))
    is_far = abs(TIME - 4.5) > seconds / 2 + 0.2
    assert (audio - voices[0])[is_far].std() < 0.05 * voices[0].std()
    assert audio[is_bang].std() < 0.5


@pytest.mark.parametrize("sound", [QUIET, noise(1e-4), noise(3e-3), 0.003 * music()], ids=np.std)
def test_what_is_quiet_and_not_speech_is_not_raised(sound):
    np.testing.assert_allclose(heard(sound), sound, atol=1e-4)


def distinct(path):
    with path.open("rb") as file:
        return distinct_channels(file, 1e9, lambda: None)


CHANNELS = {
    "same": (lambda a, b: [a, a], [0]),
    "inverted, quieter and late": (lambda a, b: [0.2 * a, -np.roll(a, 8)], [0]),
    "same but for hiss and hum": (lambda a, b: [a + noise(0.003), a + tone(SECONDS, 60)], [0]),
    "right only": (lambda a, b: [QUIET, a], [1]),
    "hiss on the left": (lambda a, b: [noise(0.003), a], [1]),
    "silent": (lambda a, b: [QUIET, QUIET], [0]),
    "two voices": (lambda a, b: [a, 0.03 * b], [0, 1]),
    "crosstalk": (lambda a, b: [np.where(LATE, 0.1 * a, a), np.where(LATE, a, 0.1 * a)], [0, 1]),
    "differ at the end": (lambda a, b: [a, np.where(TIME > SECONDS - 1, b, a)], [0, 1]),
    "surround": (
        lambda a, b: [b, b, a, np.sin(TIME * 3) * tone(SECONDS, 45), QUIET, QUIET],
        [0, 2],
    ),
    "six microphones": (lambda a, b: [QUIET, QUIET, a, b, QUIET, QUIET], [2, 3]),
}


@pytest.mark.parametrize("kind", CHANNELS)
def test_distinct_channels(tmp_path, voices, kind):
    make, expected = CHANNELS[kind]
    assert distinct(encode(tmp_path / "a.wav", make(*voices))) == expected


@pytest.mark.parametrize("kind", ["inverted, quieter and late", "right only", "two voices"])
def test_distinct_channels_after_lossy_coding(tmp_path, voices, kind):
    make, expected = CHANNELS[kind]
    assert distinct(encode(tmp_path / "a.opus", make(*voices), "libopus")) == expected


def test_a_channel_that_comes_midway_keeps_the_clock(tmp_path, voices):
    parts = [encode(tmp_path / "a.mp2", audio, "mp2").read_bytes() for audio in (voices[0], voices)]
    (path := tmp_path / "a.mp2").write_bytes(b"".join(parts))
    assert distinct(path) == [0, 1]
    with path.open("rb") as file:
        second = np.concatenate(list(Decoder(file, 1e9, channel=1).blocks()))
    assert len(second) == len(decode(path)[0])
    assert not second[: len(TIME)].any()
    assert second[len(TIME) :].std() == pytest.approx(voices[1].std(), rel=0.1)

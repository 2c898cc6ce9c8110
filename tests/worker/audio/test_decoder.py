import random
import struct
import tracemalloc
import wave

import numpy as np
import pytest

from harness.media import RATE, decode, encode, silence, tone
from speechmill.errors import JobError
from speechmill_worker.audio.decode.container import holds_audio
from speechmill_worker.audio.decode.decoder import Decoder
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.audio.speech.windows import cut_windows

FORMATS = [
    ("wav", "pcm_s16le", 44_100),
    ("wav", "pcm_mulaw", 8_000),
    ("flac", "flac", 96_000),
    ("mp3", "libmp3lame", 22_050),
    ("m4a", "aac", 48_000),
    ("opus", "libopus", 48_000),
    ("mkv", "libopus", 48_000),
    ("ts", "ac3", 48_000),
]


def loud_span(audio):
    return (np.flatnonzero(np.abs(audio) > 0.1)[[0, -1]] / RATE).tolist()


def codes(decoder):
    return [warning.code for warning in decoder.warnings]


@pytest.mark.parametrize(("suffix", "codec", "rate"), FORMATS)
def test_sound_keeps_its_place_whatever_the_file_is_called(tmp_path, suffix, codec, rate):
    signal = np.concatenate([silence(3), tone(2), silence(1)])
    path = encode(tmp_path / f"a.{suffix}", signal, codec, rate=rate).rename(tmp_path / "a.bin")
    audio, decoder = decode(path)
    assert holds_audio(path)
    assert loud_span(audio) == pytest.approx([3, 5], abs=0.06)
    assert decoder.duration == pytest.approx(6, abs=0.1)
    assert codes(decoder) == []


@pytest.mark.parametrize("gains", [(1, -1), (0, 1), (1, 1), (0, 0, 1, 0, 0, 0)])
def test_mixing_down_keeps_the_sound(tmp_path, gains):
    audio, _ = decode(encode(tmp_path / "a.wav", np.outer(gains, tone(3))))
    assert np.corrcoef(audio, tone(3))[0, 1] ** 2 > 0.99
    assert np.abs(audio).max() > 0.04


def test_missing_packets_leave_a_gap_and_a_warning(tmp_path):
    signal = np.concatenate([silence(8), tone(2)])
    path = encode(tmp_path / "a.ts", signal, "mp2", keep=lambda time: not 2 < time < 5)
    audio, decoder = decode(path)
    assert loud_span(audio) == pytest.approx([8, 10], abs=0.1)
    [warning] = decoder.warnings
    assert warning.code == "damaged"
    assert warning.end - warning.start == pytest.approx(3, abs=0.2)


def test_a_change_of_rate_and_channels(tmp_path):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    first = encode(tmp_path / "1.mp3", silence(3), "libmp3lame", options=bare)
    second = encode(tmp_path / "2.mp3", [tone(3)] * 2, "libmp3lame", rate=44_100, options=bare)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    audio, decoder = decode(first)
    assert loud_span(audio) == pytest.approx([3.1, 6.1], abs=0.2)
    assert codes(decoder) == []


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("mp3", "libmp3lame"),
        ("flac", "flac"),
        ("mkv", "flac"),
        ("aiff", "pcm_s16be"),
        ("wv", "wavpack"),
    ],
)
def test_a_cut_file_gives_what_it_holds_and_a_warning(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", tone(20), codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    _, decoder = decode(path)
    assert 5 < decoder.duration < 11
    assert decoder.declared_seconds == pytest.approx(20, abs=0.2)
    assert "truncated" in codes(decoder)


@pytest.mark.parametrize("claimed_seconds", [0, 2])
def test_a_wav_whose_header_was_never_finished_is_read_to_its_end(tmp_path, claimed_seconds):
    data = bytearray(encode(tmp_path / "a.wav", tone(10)).read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, claimed_seconds * 2 * RATE)
    (tmp_path / "a.wav").write_bytes(data)
    _, decoder = decode(tmp_path / "a.wav")
    assert (decoder.duration, codes(decoder)) == (10, [])


def test_a_picture_after_a_wav_s_samples_is_not_sound(tmp_path):
    with encode(tmp_path / "a.wav", tone(1)).open("ab") as file:
        file.write(struct.pack("<4sI", b"DISP", 90_000) + random.Random(0).randbytes(90_000))
    assert decode(tmp_path / "a.wav")[1].duration == 1


def test_damage_at_the_very_start_is_reported(tmp_path):
    path = encode(tmp_path / "a.m4a", tone(10), "aac")
    data = bytearray(path.read_bytes())
    start, size = data.index(b"mdat") + 4, len(data) // 3
    data[start : start + size] = b"\xff" * size
    path.write_bytes(data)
    _, decoder = decode(path)
    assert decoder.duration == pytest.approx(10, abs=0.1)
    assert [(w.code, w.start, round(w.end)) for w in decoder.warnings] == [("damaged", 0, 3)]


def test_a_big_endian_wav(tmp_path):
    data = (tone(1) * 32767).astype(">i2").tobytes()
    fields = (
        b"RIFX",
        36 + len(data),
        b"WAVEfmt ",
        16,
        1,
        1,
        RATE,
        2 * RATE,
        2,
        16,
        b"data",
        len(data),
    )
    (tmp_path / "a.wav").write_bytes(struct.pack(">4sI8sIHHIIHH4sI", *fields) + data)
    np.testing.assert_allclose(decode(tmp_path / "a.wav")[0], tone(1), atol=1e-3)


def test_samples_that_are_not_numbers(tmp_path):
    signal = tone(1)
    signal[[5, 50]] = np.nan, np.inf
    audio, _ = decode(encode(tmp_path / "a.wav", signal, "pcm_f32le"))
    assert np.isfinite(audio).all()


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (b"<html>403 Forbidden</html>", "not_audio"),
        (b"ffconcat version 1.0\nfile real.wav\n", "not_audio"),  # would open another file
    ],
)
def test_what_is_not_audio_is_named(tmp_path, monkeypatch, content, code):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "real.wav", tone(1))
    (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(JobError) as raised:
        decode(tmp_path / "a.mp3")
    assert raised.value.code == code


def test_the_limit_on_channels(tmp_path):
    for count in (64, 65):
        with wave.open(str(tmp_path / f"{count}.wav"), "wb") as file:
            file.setparams((count, 2, RATE, 0, "NONE", ""))
            file.writeframes(bytes(count * RATE))
    assert decode(tmp_path / "64.wav")[1].duration == 0.5
    with pytest.raises(JobError, match="65 channels; at most 64"):
        decode(tmp_path / "65.wav")
    (many := bytearray((tmp_path / "64.wav").read_bytes()))[22:24] = struct.pack("<H", 1000)
    (tmp_path / "many.wav").write_bytes(many)
    with pytest.raises(JobError, match="1,000 channels; at most 64"):
        decode(tmp_path / "many.wav")


@pytest.mark.parametrize(("suffix", "codec", "rate"), FORMATS)
def test_what_is_plainly_too_long_is_not_decoded(tmp_path, suffix, codec, rate):
    with encode(tmp_path / f"a.{suffix}", tone(20), codec, rate=rate).open("rb") as file:
        decoder = Decoder(file, 4)
        with pytest.raises(JobError, match="MAX_AUDIO_HOURS"):
            list(decoder.blocks())
    assert decoder.num_samples == 0


def test_a_header_that_promises_too_much_is_no_reason_to_refuse(tmp_path):
    path = encode(tmp_path / "a.wav", tone(60))
    path.write_bytes(path.read_bytes()[: 6 * RATE])
    assert decode(path, max_seconds=4)[1].duration == pytest.approx(3, abs=0.1)


def test_the_limit_on_length(tmp_path):
    with pytest.raises(JobError) as raised:
        decode(encode(tmp_path / "a.wav", tone(10)), max_seconds=5)
    assert raised.value.code == "too_long"


@pytest.mark.parametrize(("suffix", "codec", "rate"), FORMATS)
def test_random_damage_gives_audio_or_a_named_error(tmp_path, suffix, codec, rate):
    path = encode(tmp_path / f"a.{suffix}", tone(1), codec, rate=rate)
    whole, chance, outcomes = path.read_bytes(), random.Random(0), set()
    for _ in range(40):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
        for _ in range(6):
            data[chance.randrange(min(len(data), chance.choice([100, 10**9])))] = chance.randrange(
                256
            )
        path.write_bytes(data)
        try:
            outcomes.add(bool(np.isfinite(decode(path, max_seconds=600)[0]).all()))
        except JobError as error:
            outcomes.add(error.code)
    assert outcomes <= {True, "not_audio", "no_audio_stream", "too_long"}


def test_memory_does_not_grow_with_length(tmp_path, lighthouse):
    detector, peaks = SpeechDetector(), []
    for repeats in (2, 20):
        with encode(tmp_path / "a.wav", np.tile(lighthouse, repeats)).open("rb") as file:
            tracemalloc.start()
            windows = cut_windows(detector.score(Decoder(file, 1e9).blocks()))
            assert sum(window.seconds for window in windows) > 35 * repeats
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]

"""Transport streams, MXF, surround sound and files with several tracks."""

import numpy as np
import pytest
from av.stream import Disposition

from harness.media import RATE, decode, encode_tracks, flaws, found_at, silence, tone
from speechmill_worker.audio.channels import distinct_channels
from speechmill_worker.audio.decode.container import holds_audio

PTS_WRAP_SECONDS = 2**33 / 90_000


@pytest.fixture(scope="module")
def talks(lighthouse):
    return lighthouse[: 18 * RATE].reshape(3, -1)


def places(audio, talks):
    """Where each talk begins, judged by its middle."""
    found = [found_at(audio, talk[2 * RATE : 4 * RATE]) for talk in talks]
    return [None if second is None else round(second - 2) for second in found]


def stream(folder, talk, codec="mp2", start=0, pid=256, program=1, suffix="ts"):
    options = {"mpegts_start_pid": str(pid), "mpegts_service_id": str(program)}
    path = encode_tracks(folder / f"a.{suffix}", [(talk, codec)], options=options, start=start)
    return path.read_bytes()


@pytest.mark.parametrize(
    "changes",
    [
        [{"start": PTS_WRAP_SECONDS - 9 + 6 * n} for n in range(3)],
        [{"start": 5000}, {}, {"start": 40_000}],
        [{}, {"pid": 300, "start": 6}, {"pid": 400, "start": 12}],
        [{}, {"pid": 300, "start": 6}, {"start": 12}],
        [{}, {"pid": 300, "program": 2, "start": 900}, {"pid": 400, "codec": "ac3"}],
        [{}, {"codec": "aac", "start": 6}, {"codec": "ac3", "start": 12}],
        [{"codec": "aac"}, {"codec": "mp2"}, {"codec": "aac"}],
        [{"suffix": "m2ts", "codec": codec} for codec in ("ac3", "eac3", "ac3")],
        [{"suffix": "vob", "codec": codec} for codec in ("mp2", "ac3", "mp2")],
    ],
    ids=[
        "wrap",
        "reset",
        "pid",
        "pid-and-back",
        "program",
        "codec",
        "codec-and-back",
        "m2ts",
        "vob",
    ],
)
def test_a_broadcast_is_followed_through_its_changes(tmp_path, talks, changes):
    parts = [stream(tmp_path, talk, **change) for talk, change in zip(talks, changes, strict=True)]
    (tmp_path / "all").write_bytes(b"".join(parts))
    audio, decoder = decode(tmp_path / "all")
    assert places(audio, talks) == [0, 6, 12]
    assert decoder.duration == pytest.approx(18, abs=0.3)
    assert {code for code, *_ in flaws(decoder)} <= {"other_tracks"}


def test_packets_that_were_sent_twice_are_heard_once(tmp_path, talks):
    data = stream(tmp_path, talks.ravel())
    third = len(data) // 188 // 3 * 188
    (tmp_path / "all").write_bytes(data[: 2 * third] + data[third:])
    audio, _ = decode(tmp_path / "all")
    assert places(audio, talks) == [0, 6, 12]


def test_another_language_does_not_fill_a_gap(tmp_path, talks):
    tracks = [(talks.ravel(), "mp2"), (talks[::-1].ravel(), "mp2")]
    data = np.fromfile(encode_tracks(tmp_path / "a.ts", tracks), np.uint8).reshape(-1, 188)
    is_first = (data[:, 1] & 0x1F == 1) & (data[:, 2] == 0)
    is_middle = np.arange(len(data)) * 3 // len(data) == 1
    data[~(is_first & is_middle)].tofile(tmp_path / "a.ts")
    audio, decoder = decode(tmp_path / "a.ts")
    assert places(audio, talks) == [0, None, 12]
    assert flaws(decoder) == [("damaged", 6, 12), ("other_tracks", 0, 18)]


def test_a_capture_that_begins_in_the_middle_of_a_packet(tmp_path, talks):
    (tmp_path / "all").write_bytes(stream(tmp_path, talks[0], "aac")[1000:])
    assert holds_audio(tmp_path / "all")
    assert flaws(decode(tmp_path / "all")[1]) == []


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4"])
@pytest.mark.parametrize("first", [silence(0), silence(6), tone(6, 1000)], ids=len)
def test_a_first_track_without_sound_gives_way(tmp_path, talks, suffix, first):
    path = encode_tracks(tmp_path / f"a.{suffix}", [(first, "ac3"), (talks[0], "ac3")])
    assert holds_audio(path)
    assert places(decode(path)[0], talks[:1]) == [0]


def test_a_first_track_that_cannot_be_decoded_gives_way(tmp_path, talks):
    path = encode_tracks(tmp_path / "a.mkv", [(talks[0], "ac3"), (talks[1], "flac")])
    path.write_bytes(path.read_bytes().replace(b"A_AC3", b"A_XYZ"))
    audio, decoder = decode(path)
    assert (places(audio, talks[:2]), flaws(decoder)) == ([None, 0], [("other_tracks", 0, 6)])


def test_the_default_track_is_taken(tmp_path, talks):
    marks = [{"disposition": 0}, {"disposition": Disposition.default}]
    tracks = [(talk, "flac", mark) for talk, mark in zip(talks, marks, strict=False)]
    audio, decoder = decode(encode_tracks(tmp_path / "a.mkv", tracks))
    assert places(audio, talks[:2]) == [None, 0]
    assert "number 2" in decoder.warnings[0].message


@pytest.mark.parametrize("suffix", ["mxf", "mov"])
def test_a_track_for_each_channel(tmp_path, talks, suffix):
    first, second = np.append(talks[0], silence(6)), np.append(silence(6), talks[1])
    tracks = [(audio, "pcm_s16le") for audio in (silence(12), tone(12, 1000), first, second)]
    path = encode_tracks(tmp_path / f"a.{suffix}", tracks)
    audio, decoder = decode(path)
    assert (places(audio, talks[:2]), flaws(decoder)) == ([0, 6], [])
    with path.open("rb") as file:
        assert distinct_channels(file, 60, lambda: None) == [2, 3]


def test_a_cut_mxf_is_truncated(tmp_path, talks):
    path = encode_tracks(tmp_path / "a.mxf", [(talks[0], "pcm_s16le")])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert flaws(decode(path)[1]) == [("truncated", 3, 6)]


@pytest.mark.parametrize(
    ("name", "codec", "count"),
    [("a.ac3", "ac3", 6), ("a.ts", "eac3", 6), ("a.flac", "flac", 8)],
)
def test_dialogue_in_the_centre_is_heard_under_loud_effects(tmp_path, talks, name, codec, count):
    channels = np.random.default_rng(0).normal(0, 0.15, (count, talks.shape[1]))
    channels *= 1 + 0.8 * np.sin(np.arange(talks.shape[1]) / 900 + np.arange(count)[:, None])
    channels[2], channels[3] = 0.3 * talks[0], tone(6, 50)
    audio, decoder = decode(encode_tracks(tmp_path / name, [(channels, codec)]))
    assert (places(audio, talks[:1]), flaws(decoder)) == ([0], [])

"""Damaged, cut and joined files keep their clock, and say what happened to them."""

import random
import struct
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.media import RATE, decode, encode, encode_tracks, flaws, found_at
from speechmill_worker.audio.decode.clock import on_clock
from speechmill_worker.audio.decode.track import Hole
from speechmill_worker.audio.decode.warning_list import WarningList

FRAGMENTS = {"movflags": "empty_moov", "frag_duration": "1000000"}
KINDS = {
    "a.mp3": ("libmp3lame", {}),
    "bare.mp3": ("libmp3lame", {"options": {"write_xing": "0"}}),
    "a.mp2": ("mp2", {}),
    "a.aac": ("aac", {"container": "adts"}),
    "a.ac3": ("ac3", {"rate": 32_000}),
    "a.eac3": ("eac3", {"rate": 32_000}),
    "a.flac": ("flac", {}),
    "a.opus": ("libopus", {"options": {"page_duration": "200000"}}),
    "a.oga": ("flac", {"options": {"page_duration": "200000"}}),
    "a.mkv": ("flac", {"options": {"cluster_time_limit": "500"}}),
    "a.m4a": ("aac", {}),
    "fragments.mp4": ("aac", {"options": FRAGMENTS}),
    "a.ts": ("mp2", {}),
    "a.m2ts": ("ac3", {"rate": 32_000}),
    "a.mpg": ("mp2", {}),
    "a.avi": ("libmp3lame", {}),
    "a.flv": ("aac", {}),
    "a.wav": ("pcm_s16le", {}),
    "rf64.wav": ("pcm_s16le", {"options": {"rf64": "always", "write_bext": "1"}}),
    "a.w64": ("pcm_s16le", {}),
    "a.caf": ("pcm_s16be", {}),
    "a.au": ("pcm_s16be", {}),
}
OTHER_KINDS = {
    "a.tta": ("tta", {}),
    "a.wv": ("wavpack", {}),
    "live.flv": ("aac", {"options": {"flvflags": "no_duration_filesize"}}),
    "fast.flac": ("flac", {"rate": 32_000}),
    "live.webm": ("libopus", {"options": {"live": "1"}}),
}
UNCOMPRESSED = [name for name, (codec, _) in KINDS.items() if codec.startswith("pcm")]


@pytest.fixture(scope="module")
def speech(lighthouse):
    return lighthouse[: 12 * RATE]


@pytest.fixture(scope="module")
def whole(tmp_path_factory, speech):
    folder = tmp_path_factory.mktemp("whole")

    def content(name):
        if not (folder / name).exists():
            codec, settings = (KINDS | OTHER_KINDS)[name]
            encode(folder / name, speech, codec, **settings)
        return (folder / name).read_bytes()

    return content


@pytest.fixture
def read(tmp_path):
    def decoded(data):
        (tmp_path / "file").write_bytes(data)
        return decode(tmp_path / "file")

    return decoded


@pytest.mark.parametrize("fill", [bytes, random.Random(0).randbytes], ids=["zeros", "noise"])
@pytest.mark.parametrize("name", [name for name in KINDS if name not in UNCOMPRESSED])
def test_damage_in_the_middle_keeps_the_rest_in_its_place(whole, read, speech, name, fill):
    data = bytearray(whole(name))
    start, size = len(data) // 3, len(data) // 6
    data[start : start + size] = fill(size)
    audio, decoder = read(data)
    slack = 0.4 if name == "a.aac" else 0.15  # it has neither times nor a constant bit rate
    assert found_at(audio, speech[10 * RATE :]) == pytest.approx(10, abs=slack)
    [(code, begin, end)] = flaws(decoder)
    assert code == "damaged"
    assert 3 <= begin < end <= 8


@pytest.mark.parametrize(
    "name", [*UNCOMPRESSED, "a.opus", "a.oga", "a.avi", "a.flv", "fragments.mp4"]
)
def test_a_cut_is_reported_wherever_it_can_be_known(whole, read, name):
    assert flaws(read(whole(name))[1]) == []
    _, decoder = read(whole(name)[: len(whole(name)) * 11 // 20])
    assert [code for code, *_ in flaws(decoder)] == ["truncated"]


@pytest.mark.parametrize("name", ["bare.mp3", "a.aac", "a.ts", "a.opus", "live.webm"])
def test_an_unfinished_download_is_truncated(whole, read, name):
    _, decoder = read(whole(name)[: len(whole(name)) // 2] + bytes(200_000))
    assert "truncated" in [code for code, *_ in flaws(decoder)]
    assert decoder.duration < 7


@pytest.mark.parametrize("name", KINDS | OTHER_KINDS)
def test_joined_files_are_read_to_the_end_and_not_accused(whole, read, speech, name):
    audio, decoder = read(whole(name) * 2)
    assert found_at(audio[12 * RATE :], speech[10 * RATE :]) == pytest.approx(10, abs=0.3)
    assert flaws(decoder) == []


@pytest.mark.parametrize("name", ["a.flac", "a.opus", "a.tta", "a.wv", "live.flv"])
def test_a_whole_file_is_read_after_a_cut_one_of_its_format(whole, read, speech, name):
    audio, decoder = read(whole(name)[: len(whole(name)) // 2] + whole(name))
    assert found_at(audio, speech[10 * RATE :]) == pytest.approx(decoder.duration - 2, abs=0.1)
    assert decoder.duration >= 16  # WavPack loses its cut block of 4 s


def test_a_chunk_outside_the_size_of_a_wav_does_not_hide_the_next(whole, read):
    _, decoder = read((whole("a.wav") + b"JUNK\4\0\0\0data") * 2)
    assert (decoder.duration, flaws(decoder)) == (24, [])


@pytest.mark.parametrize("name", ["bare.mp3", "a.aac"])
def test_tags_with_pictures_are_not_lost_sound(whole, read, name):
    picture = random.Random(0).randbytes(1 << 16)
    tag = b"ID3\3\0\0\0\4\0\0" + picture
    old_tag = b"TAG" + b"title".ljust(125, b"\0")
    _, decoder = read(whole(name) + old_tag + tag + whole(name) + tag)
    assert (round(decoder.duration), flaws(decoder)) == (24, [])


BARE = ["bare.mp3", "a.aac", "a.ac3"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((name, "a.mp3") for name in ("a.wav", "a.opus", "a.m4a", "a.aac", "a.tta", "live.webm")),
        *(("a.mp3", name) for name in ("a.aac", "a.wav", "a.m4a")),
        *((name, "a.aac") for name in ("a.wav", "a.flac")),
        ("a.wav", "a.flac"),
        ("a.wav", "a.m2ts"),
        ("a.opus", "a.oga"),
        ("a.m4a", "fragments.mp4"),
        ("a.flac", "fast.flac"),
    ],
)
def test_a_file_that_begins_where_another_ends_is_read(whole, read, speech, first, second):
    audio, decoder = read(whole(first) + whole(second))
    assert found_at(audio[12 * RATE :], speech[10 * RATE :]) == pytest.approx(10, abs=0.4)
    assert (round(decoder.duration), flaws(decoder)) == (24, [])


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        ("a.ac3", b"", "a.opus"),
        ("a.ac3", b"", "a.wav"),
        *((name, b"\1\2\3" * 9, "a.opus") for name in ("bare.mp3", "a.flac", "a.m4a", "a.mkv")),
    ],
)
def test_a_joined_file_that_is_not_read_is_damage(whole, read, first, between, second):
    _, decoder = read(whole(first) + between + whole(second))
    assert flaws(decoder) == [("damaged", 12, round(decoder.duration))]


def test_a_short_file_after_a_stream_of_a_high_bit_rate_is_not_missed(tmp_path, read, speech):
    first = encode(tmp_path / "a.ac3", [speech[: 2 * RATE]] * 6, "ac3", rate=48_000)
    second = encode(tmp_path / "a.opus", speech[:RATE], "libopus")
    assert flaws(read(first.read_bytes() + second.read_bytes())[1]) == [("damaged", 2, 2)]


@pytest.mark.parametrize("name", [*BARE, "live.webm", "a.ts"])
def test_garbage_that_runs_to_the_end_is_damage(whole, read, name):
    half = len(whole(name)) // 2
    _, decoder = read(whole(name)[:half] + random.Random(0).randbytes(half))
    assert [(code, begin) for code, begin, _ in flaws(decoder)] == [("damaged", 6)]


def trailers():
    picture = random.Random(0).randbytes(1 << 17)
    old = b"TAG" + b"title".ljust(125, b"\0")
    lyrics = b"LYRICSBEGIN" + b"la lo " * 9000

    def ape(flags):
        return b"APETAGEX" + struct.pack("<4I8x", 2000, len(picture) + 32, 1, flags << 24)

    yield b"ID3\3\0\0\0\x08\0\0" + picture + old
    yield ape(0xA0) + picture + ape(0x80) + old
    yield picture + ape(0)
    yield lyrics + b"%06dLYRICS200" % len(lyrics) + old
    yield bytes(30_000)


@pytest.mark.parametrize("name", [*BARE, "a.mp3", "a.flac", "a.tta", "a.m4a", "live.webm"])
def test_tags_and_padding_at_the_end_are_not_accused(whole, read, name):
    for trailer in trailers():
        _, decoder = read(whole(name) + trailer)
        assert (round(decoder.duration), flaws(decoder)) == (12, []), trailer[:10]


@pytest.mark.parametrize("name", [*BARE, "a.flac", "a.opus"])
def test_a_lost_beginning_keeps_the_rest_in_its_place(whole, read, speech, name):
    data = bytearray(whole(name))
    start = {"a.flac": data.find(b"\xff\xf8") + 100, "a.opus": data.find(b"OggS", 60)}.get(name, 0)
    data[start : len(data) // 2] = bytes(len(data) // 2 - start)
    audio, decoder = read(data)
    assert found_at(audio, speech[10 * RATE :]) == pytest.approx(10, abs=0.5)
    assert flaws(decoder) == [("damaged", 0, 6)]


@pytest.mark.parametrize("name", BARE)
def test_a_picture_and_padding_at_the_start_are_not_accused(whole, read, name):
    tag = b"ID3\3\0\0\0\4\0\0" + random.Random(0).randbytes(1 << 16)
    _, decoder = read(tag + bytes(8192) + whole(name))
    assert (round(decoder.duration), flaws(decoder)) == (12, [])


@pytest.mark.parametrize(("start", "num_tracks"), [(3, 1), (100, 1), (100, 2)])
def test_a_matroska_clock_need_not_start_at_0(tmp_path, read, speech, start, num_tracks):
    tracks = [(speech[: 6 * RATE], "flac")] * num_tracks
    data = encode_tracks(tmp_path / "a.mka", tracks, start=start).read_bytes()
    assert "truncated" not in [code for code, *_ in flaws(read(data)[1])]
    assert ("truncated", 6) in [
        (code, end) for code, _, end in flaws(read(data[: len(data) // 2])[1])
    ]


def test_another_track_may_outlast_the_sound_of_a_live_recording(tmp_path, speech):
    tracks = [(speech[: 5 * RATE], "flac"), (speech, "flac")]
    _, decoder = decode(encode_tracks(tmp_path / "a.mkv", tracks, options={"live": "1"}))
    assert flaws(decoder) == [("other_tracks", 0, 5)]


def test_an_rf64_whose_header_was_never_finished(whole, read):
    data = bytearray(whole("rf64.wav"))
    struct.pack_into("<QQQ", data, 20, 2 * RATE + 700, 2 * RATE, RATE)
    _, decoder = read(data)
    assert (decoder.duration, flaws(decoder)) == (12, [])


def laid_out(times, seconds=0.02):
    """Where each frame lands, by its number, and the holes."""
    pieces = [(time, seconds, av.AudioFrame()) for time in times]
    numbers = {id(frame): number for number, (_, _, frame) in enumerate(pieces)}
    clock, places, holes = 0, {}, set()
    for length, content in on_clock(iter(pieces), 0):
        if isinstance(content, Hole):
            holes.add(content)
        else:
            places[numbers[id(content)]] = clock
        clock += length
    return places, holes


@given(
    st.dictionaries(st.integers(1, 9), st.floats(0.2, 100)),
    st.dictionaries(st.integers(1, 19), st.floats(-1e5, 1e5)),
)
@example({1: 1.0}, {3: -1.0})
@settings(max_examples=40, deadline=None, derandomize=True)
def test_frames_keep_their_times_through_gaps_and_broken_timestamps(gaps, strays):
    steps = np.zeros(1000)
    steps[[100 * place for place in gaps]] = list(gaps.values())
    true = np.arange(1000) * 0.02 + steps.cumsum()
    stamped = true.copy()
    stamped[[50 * place - 25 for place in strays]] += list(strays.values())
    places, holes = laid_out(stamped.tolist())
    assert list(places.values()) == pytest.approx(true.tolist(), abs=0.11)
    assert holes == ({Hole.DAMAGE} if gaps else set())


@pytest.mark.parametrize("speed", [0.998, 1.002])
def test_a_drifting_clock_is_followed_and_is_not_damage(speed):
    times = np.arange(20_000) * 0.02 * speed
    places, holes = laid_out(times.tolist())
    assert list(places.values()) == pytest.approx(times[list(places)].tolist(), abs=0.11)
    assert len(places) > 19_950
    assert Hole.DAMAGE not in holes


def test_an_overlap_is_dropped_and_reported():
    places, holes = laid_out([n * 0.02 - (n >= 500) for n in range(1000)])
    assert (places[999], holes) == (pytest.approx(18.98), {Hole.DAMAGE})


def test_wrong_times_throughout_do_not_eat_the_sound():
    places, _ = laid_out([n * 0.018 for n in range(3000)])
    assert len(places) > 2950


def test_a_file_damaged_throughout_has_a_bounded_list_of_warnings():
    noted = WarningList()
    for start in range(0, 36_000, 7):
        noted.note_damage(start, start + 1)
    assert len(noted.warnings) <= 100
    assert (noted.warnings[0].start, noted.warnings[-1].end) == (0, 35_995)
    assert all(a.end < b.start for a, b in pairwise(noted.warnings))

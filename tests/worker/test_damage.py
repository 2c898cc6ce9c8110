"""Damaged, cut and joined files keep their clock, and say what happened to them."""

import random
import struct
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill_worker.audio.clock import on_clock
from speechmill_worker.audio.flaws import Flaws
from speechmill_worker.audio.frames import Hole
from tests.media import RATE, decode, encode, flaws, found_at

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
UNCOMPRESSED = [name for name, (codec, _) in KINDS.items() if codec.startswith("pcm")]


@pytest.fixture(scope="module")
def speech(lighthouse):
    return lighthouse[: 12 * RATE]


@pytest.fixture(scope="module")
def whole(tmp_path_factory, speech):
    folder = tmp_path_factory.mktemp("whole")

    def content(name):
        if not (folder / name).exists():
            encode(folder / name, speech, KINDS[name][0], **KINDS[name][1])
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


@pytest.mark.parametrize("name", ["bare.mp3", "a.aac", "a.ts", "a.opus"])
def test_an_unfinished_download_is_truncated(whole, read, name):
    _, decoder = read(whole(name)[: len(whole(name)) // 2] + bytes(200_000))
    assert "truncated" in [code for code, *_ in flaws(decoder)]
    assert decoder.duration < 7


@pytest.mark.parametrize("name", KINDS)
def test_joined_files_are_read_to_the_end_and_not_accused(whole, read, speech, name):
    audio, decoder = read(whole(name) * 2)
    assert found_at(audio[12 * RATE :], speech[10 * RATE :]) == pytest.approx(10, abs=0.3)
    assert flaws(decoder) == []


@pytest.mark.parametrize(
    ("first", "second"), [("a.opus", "a.oga"), ("a.wav", "a.flac"), ("a.m4a", "fragments.mp4")]
)
def test_joined_files_may_differ_in_their_codec(whole, read, first, second):
    _, decoder = read(whole(first) + whole(second))
    assert (round(decoder.duration), flaws(decoder)) == (24, [])


@pytest.mark.parametrize("name", ["bare.mp3", "a.aac"])
def test_tags_with_pictures_are_not_lost_sound(whole, read, name):
    picture = random.Random(0).randbytes(1 << 16)
    tag = b"ID3\3\0\0\0\4\0\0" + picture
    old_tag = b"TAG" + b"title".ljust(125, b"\0")
    _, decoder = read(whole(name) + old_tag + tag + whole(name) + tag)
    assert (round(decoder.duration), flaws(decoder)) == (24, [])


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
    noted = Flaws()
    for start in range(0, 36_000, 7):
        noted.note_damage(start, start + 1)
    assert len(noted.warnings) <= 100
    assert (noted.warnings[0].start, noted.warnings[-1].end) == (0, 35_995)
    assert all(a.end < b.start for a, b in pairwise(noted.warnings))

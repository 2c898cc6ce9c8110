"""Telephone files, several tracks and Mandarin's scripts, through the real command."""

import av
import numpy as np
import soundfile

from harness.media import RATE, SPOKEN, encode, encode_tracks, word_errors
from speechmill.transcript.document import Segment, Word
from speechmill.transcript.options import Options
from speechmill_worker.transcription.script import convert


def test_files_without_a_header_are_read_by_their_extension(command, tmp_path, welcome):
    folder, narrow = tmp_path / "in", np.asarray(welcome[: len(welcome) // 4 * 4 : 2], np.float64)
    for name, codec, container, rate in (
        ("a.ULAW", "pcm_mulaw", "mulaw", 8000),
        ("b.al", "pcm_alaw", "alaw", 8000),
        ("c.sln16", "pcm_s16le", "s16le", RATE),
        ("d.g722", "g722", "g722", RATE),
        ("wav.gsm", "pcm_s16le", "wav", RATE),
    ):
        encode(folder / name, welcome, codec, rate=rate, container=container)
    for name, codec in ("e.gsm", "GSM610"), ("f.vox", "VOX_ADPCM"):
        soundfile.write(folder / name, narrow, 8000, codec, format="RAW")
    (folder / "code.sln").write_text("Microsoft Visual Studio Solution File\n")
    assert "code.sln" in command("in", "-o", "out", "--language", "eng", status=1)
    made = [command.json(path) for path in sorted(tmp_path.glob("out/*.json"))]
    assert len(made) == 7
    for transcript in made:
        assert abs(transcript["duration"] - len(welcome) / RATE) < 0.1
        assert word_errors(SPOKEN["welcome.mp3"], transcript["text"]) < 0.3


def test_a_folder_with_files_but_no_recording_is_a_failure(command, tmp_path):
    (tmp_path / "in/lost+found").mkdir(parents=True)
    command("in", "-o", "out")
    (tmp_path / "in/call.rec").write_bytes(bytes(range(256)) * 100)
    printed = command("in", "-o", "out", status=1)
    assert "call.rec" in printed
    assert "no recording" in printed


def test_tracks_are_chosen_by_number_or_language_or_all_are_read(
    command, tmp_path, welcome, lighthouse
):
    encode_tracks(
        plain := tmp_path / "plain.mkv", [(welcome, "flac"), (lighthouse[: 12 * RATE], "flac")]
    )
    with av.open(plain) as source, av.open(tmp_path / "film.mkv", "w") as film:
        streams = [film.add_stream_from_template(each) for each in source.streams]
        streams[1].metadata["language"] = "ger"
        for packet in (each for each in source.demux() if each.dts is not None):
            packet.stream = streams[packet.stream.index]
            film.mux(packet)

    def heard(tracks):
        command("film.mkv", "-o", "out", "--tracks", tracks)
        made = command.json("out/film.mkv.json")
        assert "other_tracks" not in [warning["code"] for warning in made["warnings"]]
        return {n: [s["text"] for s in made["segments"] if s["track"] == n] for n in (1, 2)}

    both = heard("All")
    assert word_errors(SPOKEN["welcome.mp3"], " ".join(both[1])) < 0.15
    assert "[track 2] " in (tmp_path / "out/film.mkv.txt").read_text()
    for tracks in ("2", "de"):
        assert (own := heard(tracks))[1] == []
        assert "keeper" in " ".join(own[2])
    assert "2 (ger)" in command("film.mkv", "-o", "out", "--tracks", "3", status=1)


def test_mandarin_gets_the_script_that_its_tag_asks_for():
    for language, expected in (None, "工厂头发"), ("zh-CN", "工厂头发"), ("zh_Hant,en", "工廠頭髮"):
        words = [Word(word=each, start=0, end=1, probability=1) for each in "工廠头发"]
        segment = Segment(start=0, end=1, text="工廠头发", language="zh", confidence=1, words=words)
        convert(segment, Options(language=language).script)
        assert segment.text == "".join(word.word for word in segment.words) == expected

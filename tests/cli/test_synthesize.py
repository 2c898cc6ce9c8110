"""`speechmill synthesize`, with real Piper and with miniatures of the codec models."""

import json
import os
import sqlite3
import wave
from contextlib import closing

import numpy as np
import pytest

from harness import outetts as outetts
from harness import qwen3_tts as qwen3_tts
from harness.media import EXAMPLES, SPOKEN, word_errors
from harness.waiting import wait_until
from tests.cli.sounds import RATE, samples_of

TEXT = "Chapter 1\n\nIt cost $12.50 in 1984, said Mr. Brown. Was that\ntoo much for a café?\n"


@pytest.fixture
def offline(console):
    console.module = "tests.cli.offline"
    return console


def test_texts_are_spoken_and_bad_ones_fail_alone(console):
    saved = {
        "a.txt": TEXT,
        "windows.TXT": TEXT.replace("\n", "\r\n").encode("utf-16"),
        "copy.md": TEXT,
        "mixed.txt": "He wrote 你好 on the wall.",
        "chinese.txt": "你好。",
        "blank.txt": " \n",
        "latin.txt": "café au lait".encode("latin-1"),
        "rich.txt": r"{\rtf1 Hello}",
        "cover.png": b"\x89PNG",
    }
    for name, content in saved.items():
        console.write(f"in/{name}", content)
    call = "synthesize", "in", "-o", "in/out", "--report", "r.jsonl"
    assert "4 succeeded, 4 failed, 1 skipped as not text" in console.run(*call, status=1)
    report = console.report()
    assert {name: line["error"]["code"] for name, line in report.items() if line["error"]} == {
        "blank.txt": "empty_file",
        "chinese.txt": "unspeakable",
        "latin.txt": "not_text",
        "rich.txt": "not_text",
    }
    assert "你好" in report["chinese.txt"]["error"]["message"]
    [warning] = console.json("in/out/mixed.txt.json")["warnings"]
    assert (warning["code"], "你好" in warning["message"]) == ("unspoken", True)
    assert len({console.read(f"in/out/{name}.wav") for name in list(saved)[:3]}) == 1

    made = console.json("in/out/a.txt.json")
    with wave.open(str(console.folder / "in/out/a.txt.wav")) as file:
        assert file.getnframes() == round(made["duration"] * file.getframerate())
    audio = samples_of(console.read("in/out/a.txt.wav"), "wav")[0]
    sentences = [
        "Chapter 1",
        "It cost $12.50 in 1984, said Mr. Brown.",
        "Was that too much for a café?",
    ]
    assert [segment["text"] for segment in made["segments"]] == sentences
    for segment in made["segments"]:
        spoken = audio[round(segment["start"] * RATE) : round(segment["end"] * RATE)]
        assert spoken.std() > 0.03
        spoken[:] = 0
    assert not audio.any()

    printed = console.run(*call, "--format", "mp3,srt,txt", status=1)
    assert "4 succeeded, 4 failed" in printed
    assert ("4 files needed no model" in printed, "Loading" in printed) == (True, False)
    assert len(samples_of(console.read("in/out/a.txt.mp3"), "mp3")[0]) == len(audio)
    assert console.read("in/out/a.txt.srt").count(b"-->") == 3
    assert "4 succeeded (4 done already), 4 failed" in console.run(*call, status=1)


def test_a_book_resumes_after_a_crash_and_sounds_the_same(console):
    console.write("book.txt", " ".join(f"This is sentence {number}." for number in range(24)))
    console.run("synthesize", "book.txt", "-o", "clean", home=console.folder / "other")
    process = console.start("synthesize", "book.txt", "-o", "out")
    wait_until(lambda: len(console.stored()) > 8)
    process.kill()
    process.wait()
    saved = [json.loads(row[0]) for row in console.query("SELECT reading FROM windows")]
    assert 2 < len(saved) < 24
    with closing(sqlite3.connect(console.folder / "home/speechmill.db")) as connection, connection:
        connection.execute("UPDATE windows SET reading = json_set(reading, '$.sentence.takes', 9)")
    (console.folder / "home" / saved[0]["key"]).unlink()
    (console.folder / "home" / saved[1]["key"]).write_bytes(bytes(saved[1]["num_bytes"]))

    console.run("synthesize", "book.txt", "-o", "out")
    assert console.read("out/book.txt.wav") == console.read("clean/book.txt.wav")
    kept = {s["sentence"] for s in console.json("out/book.txt.json")["segments"] if s["takes"] == 9}
    assert kept == {piece["number"] for piece in saved[2:]}
    assert [path.suffix for path in console.stored()] == [".pcm", ".json"]

    console.write("book.txt", "It was rewritten.")
    console.run("synthesize", "book.txt", "-o", "out")
    assert sum(path.stat().st_size for path in console.stored()) < 200_000


def test_a_book_that_is_stopped_and_then_edited_keeps_its_finished_sentences(console):
    text = " ".join(f"Line {number}." for number in range(30))
    console.write("book.txt", text)
    process = console.start("synthesize", "book.txt", "-o", "out")
    wait_until(lambda: len(console.stored()) > 8)
    process.kill()
    process.wait()
    with closing(sqlite3.connect(console.folder / "home/speechmill.db")) as connection, connection:
        marking = "UPDATE windows SET reading = json_set(reading, '$.sentence.takes', 9)"
        num_saved = connection.execute(marking).rowcount
    console.write("book.txt", f"A new start. {text}")
    console.run("synthesize", "book.txt", "-o", "out")
    assert (
        sum(s["takes"] == 9 for s in console.json("out/book.txt.json")["segments"]) == num_saved > 2
    )
    assert [path.suffix for path in console.stored()] == [".pcm", ".json"]


def test_a_manifest_gives_each_row_its_voice_speed_and_seed(console):
    rows = ["plain,,,", "again,,,", "john,en_US-john-medium,,", "fast,,2,", "seeded,,,1"]
    rows += ["odd,nobody,,", "plain,,3,"]
    lines = ["name,voice,speed,seed,text", *(f"{row},The ferry leaves at noon." for row in rows)]
    console.write("rows.csv", "\n".join(lines))
    call = "synthesize", "--manifest", "rows.csv", "-o", "out", "--format", "pcm"
    printed = console.run(*call, status=1)
    assert "5 succeeded, 2 failed" in printed
    assert "nobody" in printed
    assert "overwrite an earlier row" in printed
    names = ["plain", "again", "john", "fast", "seeded"]
    plain, again, john, fast, seeded = (console.read(f"out/{name}.pcm") for name in names)
    assert plain == again
    assert len({plain, john, seeded}) == 3
    assert len(fast) == pytest.approx(len(plain) / 2, rel=0.1)
    assert "5 succeeded (5 done already), 2 failed" in console.run(*call, status=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--format ogg", "unknown format 'ogg'"),
        ("--speed 0", "--speed"),
        ("--voice nobody", "nobody"),
        ("--instruction whisper", "take no instruction"),
        ("--model openai/whisper-tiny", "cannot synthesize"),
        ("--manifest a.txt", "either text files or --manifest"),
    ],
)
def test_a_wrong_call_is_refused(console, tiny, flags, message):
    console.write("a.txt", TEXT)
    assert message in console.run("synthesize", "a.txt", "-o", "out", *flags.split(), status=2)
    assert not (console.folder / "out").exists()


def test_without_piper_the_error_gives_the_command(console):
    console.write("a.txt", TEXT)
    console.write(
        "bare.py", "import sys; sys.modules['piper'] = None; import speechmill_cli.__main__"
    )
    console.module = "bare"
    assert "pip install '.[piper]'" in console.run("synthesize", "a.txt", "-o", "o", status=2)


def test_a_pulled_voice_speaks_offline(console):
    console.write("a.txt", "Hello.")
    console.run("models", "pull", "piper", "--to", "voice")
    console.module = "tests.cli.offline"
    assert "is complete" in console.run("models", "check", "voice")
    console.run("synthesize", "a.txt", "-o", "out", "--model", "voice")
    assert console.json("out/a.txt.json")["duration"] > 0.3
    console.write("voice/en_US-ljspeech-medium.onnx", b"cut")
    assert "Not usable" in console.run("models", "check", "voice", status=1)


def assert_spoken(console, name):
    made = console.json(f"{name}.json")
    audio, stated = samples_of(console.read(f"{name}.wav"), "wav")
    assert made["text"].split() == TEXT.split()
    assert stated == pytest.approx(made["duration"], abs=1e-3)
    assert np.abs(audio).max() > 0.001
    assert all(segment["end"] > segment["start"] for segment in made["segments"])
    return made


@pytest.mark.slow
def test_qwen3_tts_speaks_by_name_and_by_cloning(offline, tmp_path):
    offline.write("a.txt", TEXT)
    qwen3_tts.build(tmp_path / "named")
    qwen3_tts.build(tmp_path / "made", "base")
    offline.run("models", "pull", "made", "--to", "base")
    assert "complete: Qwen3-TTS" in offline.run("models", "check", "base")
    offline.run("synthesize", "a.txt", "-o", "out", "--model", "named", "--voice", "Ryan")
    assert assert_spoken(offline, "out/a.txt")["usage"]["completion_tokens"] > 3

    heard = set()
    for recording in ("welcome.mp3", "voicemail.opus"):  # a voice that has changed is noticed
        offline.write("me.audio", (EXAMPLES / recording).read_bytes())
        offline.run("synthesize", "a.txt", "-o", "out", "--model", "base", "--voice", "me.audio")
        assert_spoken(offline, "out/a.txt")
        heard.add(offline.read("out/a.txt.wav"))
    assert len(heard) == 2
    (tmp_path / "base/speech_tokenizer/model.safetensors").unlink()
    assert "Missing: speech_tokenizer/model" in offline.run("models", "check", "base", status=1)


def test_outetts_speaks_with_a_profile(offline, tmp_path):
    offline.write("a.txt", TEXT)
    offline.write("anna.json", outetts.profile())
    outetts.build(tmp_path / "oute")
    flags = "--model", "oute", "--voice", "anna.json", "--top-k", "16", "--speed", "1.5"
    offline.run("synthesize", "a.txt", "-o", "out", *flags)
    second = assert_spoken(offline, "out/a.txt")["segments"][1]
    assert "twelve dollars" in "".join(phrase["text"] for phrase in second["phrases"])
    assert all(second["start"] <= p["start"] <= second["end"] for p in second["phrases"])
    listed = offline.run("models", "list", speech_model="oute")
    assert listed.count("no commercial use") == 2
    (tmp_path / "oute/decoder/decoder_model.pt").unlink()
    printed = offline.run("synthesize", "a.txt", "-o", "out", *flags, status=2)
    assert "lacks decoder/decoder_model.pt" in printed


if PUBLISHED := os.environ.get("TEST_PUBLISHED_SPEECH_MODEL"):  # not a skip, since those fail in CI

    @pytest.mark.timeout(3600)
    def test_a_published_synthesiser(console):
        console.write("a.txt", text := SPOKEN["welcome.mp3"])
        voice = os.environ.get("TEST_PUBLISHED_VOICE")
        flags = "--model", PUBLISHED, "--verify", *(["--voice", voice] if voice else [])
        assert console.start("synthesize", "a.txt", "-o", "out", *flags).wait() == 0
        made = console.json("out/a.txt.json")
        assert word_errors(text, " ".join(s["heard"] or "" for s in made["segments"])) < 0.15


def test_speech_outputs_are_known_again_and_edits_stay(console):
    console.write("in/a.txt", "The ferry leaves at noon.")
    call = "synthesize", "in", "-o", "out"
    assert "Would synthesize 1 file" in console.run(*call, "--dry-run")
    console.run(*call)
    printed = console.run(*call, "--format", "wav,flac", home=console.folder / "new")
    assert ("Loading" in printed, "1 file needed no model" in printed) == (False, True)
    flac, wav = (samples_of(console.read(f"out/a.txt.{name}"), name)[0] for name in ("flac", "wav"))
    assert (flac == wav).all()
    console.write("out/a.txt.wav", b"mastered")
    console.write("in/a.txt", "No ferry today.")
    assert "Kept: out/a.txt.wav" in console.run(*call)
    assert console.read("out/a.txt.wav") == b"mastered"
    assert len(samples_of(console.read("out/a.txt.flac"), "flac")[0]) < len(flac)


@pytest.mark.slow
def test_verified_speech_depends_on_the_listener(console, tiny):
    console.write("a.txt", "The ferry leaves at noon.")
    call = "synthesize", "a.txt", "-o", "out", "--verify"
    for listener in (tiny.name, str(tiny.folder)):
        assert "Loading" in console.run(*call, model=listener)
        assert console.json("out/a.txt.json")["provenance"]["listener"] == listener

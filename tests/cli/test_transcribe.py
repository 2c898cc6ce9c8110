import csv
import os
import pty
import shutil
from contextlib import suppress

import numpy as np
import pytest

from harness.media import EXAMPLES, RATE, SPOKEN, encode, silence, word_errors
from speechmill.transcript.document import Transcript


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_an_archive_from_first_run_to_last(command, tmp_path, welcome):
    source = shutil.copytree(EXAMPLES, tmp_path / "in")
    encode(source / "silence.flac", silence(5), "flac")
    encode(source / "late.wav", np.concatenate([silence(45), welcome, silence(20)]))
    (source / "empty.wav").touch()
    (source / "page.mp3").write_text("<html>403 Forbidden</html>")
    sources = snapshot(source)

    printed = command("in", "-o", "out", "--dry-run")
    assert "Would transcribe 5 files (about 2.1 min)" in printed
    assert "in/talks/lighthouse.m4a -> out/talks/lighthouse.m4a.json" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in"]

    printed = command("in", "-o", "out", "--report", "report.jsonl", status=1)
    assert "5 succeeded, 2 failed, 2 skipped as not media." in printed
    assert "in/empty.wav: the file is empty (0 bytes) (empty_file)" in printed
    assert "\x1b" not in printed
    assert snapshot(source) == sources
    for name, text in SPOKEN.items():
        transcript = Transcript.model_validate(command.json(f"out/{name}.json"))
        assert word_errors(text, transcript.text) < 0.12
        assert (transcript.language, transcript.warnings) == ("en", [])
        assert min(dict(transcript.usage).values()) > 0
    late = command.json("out/late.wav.json")
    assert late["segments"][0]["start"] == pytest.approx(45, abs=0.7)
    assert late["segments"][-1]["end"] == pytest.approx(45 + len(welcome) / RATE, abs=1)
    report = {line["source"].rpartition("/")[2]: line for line in command.lines("report.jsonl")}
    assert report["page.mp3"]["error"]["code"] == "not_audio"
    assert report["manifest.jsonl"]["state"] == "skipped"
    assert report["silence.flac"] == {
        "source": str(source / "silence.flac"),
        "state": "succeeded",
        "error": None,
        "warnings": ["no_speech"],
        "doubt": 0.5,
        "rank": 1,
    }

    outputs = snapshot(tmp_path / "out")
    printed = command("in", "-o", "out", status=1)
    assert "5 succeeded (5 done already), 2 failed" in printed
    assert "Loading" not in printed
    assert snapshot(tmp_path / "out") == outputs

    (source / "empty.wav").unlink()
    shutil.copy(EXAMPLES / "welcome.mp3", source / "page.mp3")
    assert "6 succeeded (5 done already), 0 failed" in command("in", "-o", "out")
    assert snapshot(tmp_path / "out").items() > outputs.items()

    (tmp_path / "out/welcome.mp3.json").unlink()
    assert "Loading" not in command("in", "-o", "out", "--formats", "SRT, .vtt;tsv")
    written = {path.suffix for path in tmp_path.glob("out/welcome.mp3.*")}
    assert written == {".json", ".txt", ".srt", ".vtt", ".tsv"}


def test_other_options_replace_the_outputs_and_the_first_ones_bring_them_back(command):
    arguments = str(EXAMPLES / "welcome.mp3"), "-o", "out"
    command(*arguments)
    first = command.json("out/welcome.mp3.json")
    command(*arguments, "--language", "EN-us", "--prompt", "ARCHIVE", "--exact", feeders="1")
    second = command.json("out/welcome.mp3.json")
    assert second["usage"]["prompt_tokens"] > first["usage"]["prompt_tokens"]
    assert second["provenance"]["options"]["language"] == "en"
    assert second["provenance"]["precision"] == "float32"
    assert second["provenance"]["options"]["whole_padding"]
    assert "Loading" not in command(*arguments)
    assert command.json("out/welcome.mp3.json") == first


def test_odd_names_on_postgresql_with_a_csv_report(command, tmp_path, postgres_url):
    names = ["a b#%20?.MP3", 'línea\n2, "x".mp3', os.fsdecode(b"caf\xe9.mp3")]
    (tmp_path / "in").mkdir()
    for name in names:
        shutil.copy(EXAMPLES / "welcome.mp3", tmp_path / "in" / name)
    url = str(postgres_url.set(drivername="postgresql"))
    command("in", "-o", "out", "--report", "r.CSV", database_url=url)
    assert all("archive" in command.json(f"out/{name}.json")["text"] for name in names)
    with (tmp_path / "r.CSV").open(newline="", encoding="utf-8") as file:
        rows = {row["source"].rpartition("/")[2]: row["state"] for row in csv.DictReader(file)}
    assert rows == dict.fromkeys([*names[:2], "caf\\xe9.mp3"], "succeeded")
    assert not (tmp_path / "home/speechmill.db").exists()


def test_a_terminal_gets_a_bar(command):
    screen, terminal = pty.openpty()
    command.environment |= {"TERM": "xterm", "COLUMNS": "120"}
    process = command.start(str(EXAMPLES), "-o", "out", stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0
    assert "━" in shown.decode()
    assert "/3 files | 0.00 h of audio" in shown.decode()


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["nowhere"], {}, "source nowhere: No such file"),
        (["gs://bucket/in"], {}, "is not a path, s3://bucket/key"),
        (["notes.txt"], {}, "notes.txt is not audio or video"),
        ([".", "-o", "notes.txt/out"], {}, "notes.txt is not a folder"),
        ([".", "--formats", "pdf"], {}, "unknown format 'pdf'"),
        ([".", "--report", "r.xlsx"], {}, "must end in .jsonl or .csv"),
        ([".", "--language", "klingon"], {}, "unknown language 'klingon'"),
        ([".", "--temperature", "nan"], {}, "--temperature: Input should be a finite"),
        ([".", "--prompt", "word " * 300], {}, "the limit is 223"),
        ([".", "--model", "./missing"], {}, "neither a folder nor a hub name"),
        ([".", "--exact", "--precision", "int8"], {}, "give only one of them"),
        ([".", "--device", "tpu"], {}, "unknown device 'tpu'"),
        (["."], {"lease_seconds": "soon"}, "SPEECHMILL_LEASE_SECONDS: Input should be"),
        (["."], {"database_url": "mysql://x"}, "SPEECHMILL_DATABASE_URL must be"),
        (["."], {"database_url": "sqlite:///notes.txt"}, "file is not a database"),
    ],
)
def test_a_wrong_call_is_named_and_does_nothing(command, tmp_path, arguments, settings, message):
    (tmp_path / "notes.txt").write_text("Some notes.\n" * 100)
    assert message in command("-o", "out", *arguments, status=2, **settings)
    assert not (tmp_path / "out").exists()


def test_an_archive_is_edited_moved_and_forgotten(command, tmp_path):
    def found():
        hits = command("--local", "the archive", name="search").splitlines()
        return [line.split()[0] for line in hits if "0:00:00" in line]

    (inbox := tmp_path / "in").mkdir()
    shutil.copy(EXAMPLES / "welcome.mp3", inbox / "call.log")
    shutil.copy(EXAMPLES / "voicemail.opus", inbox / "draft.opus")
    (tmp_path / "list.csv").write_text("Calls\n\nFile;Caller\nin2/call.log;Ann\n")
    assert "1 succeeded" in command("in", "-o", "out", "--exclude", "draft*")
    (tmp_path / "out/call.log.txt").write_text("corrected")

    inbox.rename(tmp_path / "in2")
    shutil.rmtree(tmp_path / "home")
    again = "in2", "-o", "out", "--include", "*.LOG"
    printed = command(*again, "--dry-run")
    assert ("To render only: 1." in printed, "(keeps the txt there)" in printed) == (True, True)
    # The default model is another, and this cache has none.
    printed = command(*again, model="", environment={"HF_HUB_CACHE": "none", "HF_HUB_OFFLINE": "1"})
    assert "Kept: out/call.log.txt\noutput_kept: " in printed
    assert ("Loading" in printed, found()) == (False, ["in2/call.log"])
    assert "Loading" in command(*again, "--language", "en", "--overwrite")
    other = "--manifest", "list.csv", "-o", "other", "--language", "en"
    assert "To render only: 1." in command(*other, "--dry-run")
    assert "Loading" not in command(*other)
    assert "archive" in (tmp_path / "out/call.log.txt").read_text()

    printed = command("in2", "--outputs", name="forget", status=1)
    assert "4 output files of 1 file:\n  in2/call.log\nRemove it?" in printed
    assert found() == ["in2/call.log"]
    command("in2/", "--outputs", "--yes", name="forget")
    assert (found(), snapshot(tmp_path / "out")) == ([], {})
    assert not any(b"turned" in data for _, data in snapshot(tmp_path / "home").values())

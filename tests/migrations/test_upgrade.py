"""A database, a home and outputs that the release with schema 0004 made, with whisper-tiny."""

import base64
import json
import os
import shutil
from pathlib import Path

import pytest

from harness.media import EXAMPLES
from speechmill.store.database import Database
from speechmill.transcript.options import digest
from speechmill_migrations.upgrade import upgrade
from tests.migrations.released import insert_rows
from tests.nights import Nights, told

SAVED = Path(__file__).with_name("0004.jsonl")
ALL = ["txt", "srt", "vtt", "tsv"]


def restore(database, folder):
    """It was made in /archive. Keys that come from a path are made again for this folder."""
    text = SAVED.read_text()
    places = ["early-out/welcome.mp3", "calls-out/junk.mp3", "calls-out/voicemail.opus"]
    for name in (*places, "out/welcome.mp3", "out/talks/lighthouse.m4a", "speech/hi.txt"):
        text = text.replace(digest(f"file:///archive/{name}"), digest(f"file://{folder}/{name}"))
    for name in ("calls/junk.mp3", "calls/voicemail.opus"):
        old, new = (digest(f"file://{root}/{name}", None) for root in ("/archive", folder))
        text = text.replace(old, new)
    lines = list(map(json.loads, text.replace("/archive", str(folder)).splitlines()))
    for line in (line for line in lines if "file" in line):
        (path := folder / line["file"]).parent.mkdir(parents=True, exist_ok=True)
        if "example" in line:
            shutil.copy(EXAMPLES / line["example"], path)
        else:
            path.write_bytes(
                line["text"].encode() if "text" in line else base64.b64decode(line["base64"])
            )
        os.utime(path, (1_700_000_000,) * 2)
    insert_rows(database, "0004", [(line["table"], line["row"]) for line in lines if "row" in line])


@pytest.fixture
def old(database_url, tmp_path):
    restore(database := Database(database_url), tmp_path)
    upgrade(database)
    yield Nights(database, tmp_path)
    database.close()


def outputs(old):
    return {path: path.read_bytes() for path in old.folder.glob("*out/**/*.*")}


def test_nothing_is_transcribed_or_written_again(old):
    before, nights = outputs(old), {}
    for schedule in old.schedules.newest(None, 9, ()):
        old.id = schedule.id
        nights[schedule.name] = told(old.night())
    quiet = {"unchanged": 1, "unreadable": 1}
    assert nights == {"early": {"unchanged": 1}, "calls": quiet, "searchable": quiet}
    assert [line.warnings for line in old.command(formats=ALL).values()] == [[], []]
    assert (old.heard, outputs(old)) == ([], before)
    assert [name for name, _ in old.found("archive") + old.found("old lighthouse")] == [
        "welcome.mp3",
        "lighthouse.m4a",
    ]
    for job in old.reader.newest_jobs("succeeded", None, 99):
        assert old.storage.find(old.reader.storage_key(job.result_key)).text


def test_its_unchanged_outputs_follow_and_its_edited_ones_stay(old):
    (old.output / "welcome.mp3.txt").write_text("corrected")
    old.put("welcome.mp3", "replaced")
    line = old.command()["welcome.mp3"]
    assert line.notice.message.startswith(f"kept {old.output}/welcome.mp3.txt: ")
    assert old.read("welcome.mp3.txt") == "corrected"
    assert all("replaced" in old.read(f"welcome.mp3.{name}") for name in ("json", *ALL[1:]))
    assert old.found("archive") == []


def test_its_speech_is_known_as_its_own(old):
    forgotten = old.forget(old.folder / "texts", outputs=True)
    assert (forgotten.outputs, forgotten.outputs_kept) == (2, [])
    assert not list(old.folder.glob("home/results/*/*.pcm"))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_its_outputs_alone_are_recognised_and_are_never_replaced(old):
    before, new = outputs(old), old.new_home()
    moved = old.source.rename(old.folder / "moved")
    assert [line.warnings for line in new.command(moved, formats=ALL).values()] == [[], []]
    assert (new.heard, len(new.found("archive"))) == ([], 1)
    (moved / "welcome.mp3").write_text("replaced")
    assert new.command(moved, formats=ALL)["welcome.mp3"].warnings == ["output_kept"]
    assert outputs(old) == before


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("last_byte", "state"), [(b"", "succeeded"), (b"!", "failed")])
def test_its_outputs_alone_tell_a_copy_from_another_file_of_that_size(old, last_byte, state):
    data = (old.source / "welcome.mp3").read_bytes()
    (other := old.folder / "other").mkdir()
    (other / "welcome.mp3").write_bytes(data[: len(data) - len(last_byte)] + last_byte)
    line = old.new_home().command(other)["welcome.mp3"]
    assert (line.state, line.warnings, old.heard) == (state, [], [])
    assert state == "succeeded" or line.error.code == "output_conflict"

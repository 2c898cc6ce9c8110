import os

import pytest

from harness.media import encode, tone
from speechmill.errors import UsageError
from speechmill.locations import to_path
from speechmill.schemas.requests import BatchOptions
from speechmill.settings import Settings
from speechmill.store.batches.listings import Listing
from speechmill_cli.run import arguments, listing


def listed(sources, output):
    flags = dict.fromkeys(["manifest", "include", "exclude"])
    given = Settings(), BatchOptions(), list(map(str, sources)), str(output), ["json"], None
    call = arguments.call(*given, **flags)
    run = Listing(call.origin, "transcribe", "a/model", {}, call.policy, 0, is_command=True)
    chunks = listing.listed(call, run, None, None)
    pairs = [(str(to_path(e.destination).relative_to(output)), e.state) for c in chunks for e in c]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def test_media_is_told_from_everything_else(tmp_path):
    source = tmp_path / "in"
    encode(source / "a/b/no extension", tone(1), container="wav")
    (source / "EMPTY.MP3").touch()
    (source / "notes.txt").write_text("hello\n" * 1000)
    (source / "._song.mp3").write_bytes(b"\0\5\26\7" + bytes(4000))
    (source / "dangling.wav").symlink_to("nowhere")
    (source / "a/loop").symlink_to(source)
    (source / "a/parent").symlink_to(tmp_path)
    os.mkfifo(source / "pipe.wav")
    encode(tmp_path / "elsewhere/c.wav", tone(1))
    (source / "linked").symlink_to(tmp_path / "elsewhere")
    assert listed([source], tmp_path / "out") == {
        "a/b/no extension": "queued",
        "EMPTY.MP3": "queued",
        "linked/c.wav": "queued",
        "dangling.wav": "failed",
        "notes.txt": "skipped",
        "._song.mp3": "skipped",
        "pipe.wav": "skipped",
    }


@pytest.mark.parametrize("output", [".", "transcripts"])
def test_outputs_among_the_sources_are_not_listed(tmp_path, output):
    encode(tmp_path / "a.wav", tone(1))
    (tmp_path / output).mkdir(exist_ok=True)
    (tmp_path / output / "a.wav.json").write_text("{}")
    (tmp_path / output / ".speechmill-1.part").touch()
    among = encode(tmp_path / output / "b.wav", tone(1)).relative_to(tmp_path)
    assert listed([tmp_path], tmp_path / output) == {"a.wav": "queued", str(among): "queued"}


def test_a_file_named_twice_is_listed_once(tmp_path):
    file = encode(tmp_path / "in/sub/a.wav", tone(1))
    sources = [file, tmp_path / "in", file.parent, tmp_path / "in"]
    assert listed(sources, tmp_path / "out") == {"sub/a.wav": "queued"}


def test_two_sources_with_one_output_are_refused(tmp_path):
    files = [encode(tmp_path / disc / "01.wav", tone(1)) for disc in ("one", "two")]
    with pytest.raises(UsageError, match=r"one/01\.wav and .*two/01\.wav would both be written"):
        listed(files, tmp_path / "out")

"""Manifests of texts, as people save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill.errors import JobError
from speechmill.outputs.policy import Policy
from speechmill.places.places import Places
from speechmill.store.batches.control import Origin
from speechmill.store.batches.listings import Listing
from speechmill_worker.scheduler.listing.origins import Entries

TEXTS = ['She said, "No; not yet."', "# 1 | the café\nat noon", "see a.mp3", "text"]


def entries(folder, data, name="rows.csv"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    origin = Origin(None, (folder / name).as_uri(), "file:///out", ["json"], [[], []])
    listing = Listing(origin, "synthesize", "a/model", {}, Policy(), 0, is_command=False)
    listed = Entries(listing, Places(0), [], 100).after()
    return [entry for entry, _ in listed]


@given(
    separator=st.sampled_from(",;\t|"),
    header=st.sampled_from([["text", "voice"], ["Input", " Speaker "], ["TEXT", "VOICE"]]),
    title=st.sampled_from(["", "Lines to record\r\n\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_way_of_saving_gives_the_same_rows(
    tmp_path_factory, separator, header, title, encoding
):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([header, [], *([t, "ryan"] for t in TEXTS)])
    found = entries(tmp_path_factory.getbasetemp(), (title + out.getvalue()).encode(encoding))
    assert [(e.text, e.options, e.destination) for e in found] == [
        (text, {"voice": "ryan"}, f"file:///out/{number:06}")
        for number, text in enumerate(TEXTS, 1)
    ]


def test_a_single_column_keeps_every_line(tmp_path):
    found = entries(tmp_path, 'text\nYes, please.\n# 1 hit\n"One, two"\n"Oh," he said.\ntext\n')
    assert [e.text for e in found] == [
        "Yes, please.",
        "# 1 hit",
        "One, two",
        '"Oh," he said.',
        "text",
    ]


def test_rows_name_their_outputs_and_bring_their_own_options(tmp_path):
    rows = (
        "id;file;text;speed;voice;topic\n"
        "7;;Hello;1,25;voices/anna.json;greeting\n"
        "8;../up/bye.WAV;Bye;;;\n"
        "9;one.txt;;;;\n"
        "10;;;;ryan;\n"
        "11;;Fast;9;;\n"
    )
    hello, bye, file, blank, fast = entries(tmp_path, rows)
    assert (hello.destination, hello.metadata) == (
        "file:///out/7",
        {"id": "7", "topic": "greeting"},
    )
    assert hello.options == {"speed": 1.25, "voice": str(tmp_path / "voices/anna.json")}
    assert bye.destination == "file:///out/%252E%252E/up/bye"
    assert (file.source, file.text) == ((tmp_path / "one.txt").as_uri(), None)
    assert blank.error.message == "line 5 of the manifest: it names no text or source"
    assert fast.error.message.startswith("line 6 of the manifest: speed")


def test_json_lines_and_lists_of_files(tmp_path):
    rows = '{"text": "Hi", "name": "a", "seed": 3}\n{"text": "\\ud800"}\n{"text": 1984}'
    good, half, number = entries(tmp_path, rows, "rows.jsonl")
    assert (good.text, good.options, half.error.code) == ("Hi", {"seed": 3}, "invalid_row")
    assert number.text == "1984"
    [listed] = entries(tmp_path, "# chapters\none.txt\n", "list.txt")
    assert listed.source == (tmp_path / "one.txt").as_uri()
    with pytest.raises(JobError, match="needs a header with a column text"):
        entries(tmp_path, "Hello there.\nGoodbye.\n", "list.txt")

import csv
import html
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.records import transcript
from speechmill.formats.table import TEXT_FORMATS
from speechmill.places.places import Places
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import Options


def rendered(name, transcript):
    return TEXT_FORMATS[name].render(transcript).decode()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("txt", "Año\nb\n"),
        ("srt", "1\n00:59:59,750 --> 01:00:01,250\nAño b\n\n"),
        ("vtt", "WEBVTT\n\n00:59:59.750 --> 01:00:01.250\nAño b\n\n"),
        ("tsv", "start\tend\ttext\n3599750\t3600250\tAño\n3600750\t3601250\tb\n"),
    ],
)
def test_formats(name, expected):
    assert rendered(name, transcript("Año", "b", start=3599.75)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("txt", "[ch 0] Hello.\n[ch 1] Yes?\n"),
        ("srt", "[ch 0] Hello.\n\n2\n00:00:01,000 --> 00:00:02,000\n[ch 1] Yes?\n\n"),
        ("vtt", "[ch 0] Hello.\n\n00:00:01.000 --> 00:00:02.000\n[ch 1] Yes?\n\n"),
        ("tsv", "start\tend\ttext\tchannel\n0\t500\tHello.\t0\n1000\t1500\tYes?\t1\n"),
    ],
)
def test_channels_are_named_if_several_speak(name, expected):
    call = transcript("Hello.", "Yes?")
    unlabelled = rendered(name, call)
    call.segments[0].channel = call.segments[1].channel = 0
    assert rendered(name, call) == unlabelled
    call.segments[1].channel = 1
    call.provenance.options = Options(split_channels=True)
    assert rendered(name, call).endswith(expected)


TRICKS = [
    "-->",
    "<i>",
    "{\\an8}",
    "\n\n",
    "\r",
    "\t",
    '"',
    "&amp;",
    "=1+1",
    "@",
    "-",
    "1",
    " ",
    "語",
]
TEXTS = st.lists(
    st.lists(st.sampled_from(TRICKS)).map(lambda parts: "".join(parts) + "x"), max_size=4
)


@given(TEXTS)
def test_text_stays_text(texts):
    original = transcript(*texts)
    lines = [" ".join(text.split()) for text in texts]
    assert Transcript.model_validate_json(rendered("json", original)) == original

    def shown(name, num_head_lines):
        cues = rendered(name, original).removeprefix("WEBVTT\n\n").split("\n\n")[:-1]
        return "\n".join(line for cue in cues for line in cue.split("\n")[num_head_lines:])

    packed = "".join("".join(texts).split())
    text = shown("vtt", 1)
    assert "".join(html.unescape(text).split()) == packed
    assert not any(mark in text for mark in ("<", "-->"))

    text = shown("srt", 2)
    assert "".join(text.replace("\u2060", "").split()) == packed
    assert not any(mark in text for mark in ("<i", "{\\", "-->"))

    cells = [
        row["text"]
        for row in csv.DictReader(io.StringIO(rendered("tsv", original)), dialect="excel-tab")
    ]
    assert [cell.removeprefix("'") for cell in cells] == lines
    assert not any(cell[0] in "=+-@" for cell in cells)


def test_a_file_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")

    def break_off():
        yield "half" * 100_000
        assert path.read_text() == "old"
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        Places(0).write(path.as_uri(), "me", break_off())
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]

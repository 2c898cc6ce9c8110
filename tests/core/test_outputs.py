import csv
import html
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill.places.places import Places
from speechmill.render import RENDERERS
from speechmill.transcript import Transcript
from tests.store import transcript


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("txt", "Año\nb\n"),
        ("srt", "1\n00:59:59,750 --> 01:00:00,250\nAño\n\n2\n01:00:00,750 --> 01:00:01,250\nb\n\n"),
        (
            "vtt",
            "WEBVTT\n\n00:59:59.750 --> 01:00:00.250\nAño\n\n01:00:00.750 --> 01:00:01.250\nb\n\n",
        ),
        ("tsv", "start\tend\ttext\n3599750\t3600250\tAño\n3600750\t3601250\tb\n"),
    ],
)
def test_formats(name, expected):
    assert RENDERERS[name](transcript("Año", "b", start=3599.75)) == expected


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
    assert Transcript.model_validate_json(RENDERERS["json"](original)) == original

    cues = [cue.split("\n") for cue in RENDERERS["vtt"](original).split("\n\n")[1:-1]]
    assert [html.unescape(text) for _, text in cues] == lines
    assert not any("<" in text or "-->" in text for _, text in cues)

    cues = [cue.split("\n") for cue in RENDERERS["srt"](original).split("\n\n")[:-1]]
    assert [text.replace("\u2060", "") for _, _, text in cues] == lines
    assert not any(mark in text for _, _, text in cues for mark in ("<i", "{\\", "-->"))

    cells = [
        row["text"]
        for row in csv.DictReader(io.StringIO(RENDERERS["tsv"](original)), dialect="excel-tab")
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

import pytest
from pydantic import ValidationError

from harness.records import transcript
from speechmill.formats.table import TEXT_FORMATS
from speechmill.transcript.options import Options
from speechmill.transcript.segments import spoken_by, with_segments
from speechmill.transcript.speakers import speaker_id


def rendered(format_name, names):
    made = transcript("Good morning to you.", "How are you?", "Fine.", "Good.", start=3600)
    segments = map(spoken_by, made.segments, "AABA")
    made = with_segments(made, list(segments), names)
    made.segments[3].start -= 0.4
    return TEXT_FORMATS[format_name].render(made).decode()


def test_each_format_names_the_speakers():
    names = {"A": "Ann"}
    assert rendered("txt", names) == (
        "[01:00:00] Ann: Good morning to you. How are you?\n\n"
        "[01:00:02] Speaker B: Fine.\n\n[01:00:02] Ann: Good.\n"
    )
    assert "\nSpeaker B: Fine.\nAnn: Good.\n\n" in rendered("srt", names)
    assert "\n<v Speaker B>- Fine.</v>\n<v Ann>- Good.</v>\n\n" in rendered("vtt", names)
    assert "\n<v Ann>Good morning to you." in rendered("vtt", names)
    columns = [line.split("\t")[-1] for line in rendered("tsv", names).splitlines()]
    assert columns == ["speaker", "Ann", "Ann", "B", "Ann"]


def test_a_name_stays_text():
    names = {"A": "=<b>&{x}-->"}
    assert "<v =&lt;b&gt;&amp;{x}--&gt;>" in rendered("vtt", names)
    assert "<b>" not in rendered("srt", names)
    assert "\t'=<b>" in rendered("tsv", names)


@pytest.mark.parametrize(
    ("given", "meant"),
    [(2, "2"), (2.0, "2"), (" 02 ", "2"), ("2 \u2013 4", "2-4"), ([2, 4], "2-4"), ("3-3", "3")],
)
def test_counts_as_people_type_them(given, meant):
    assert Options(speaker_count=given).speaker_count == meant


@pytest.mark.parametrize("given", [0, True, 2.5, "4-2", "two", 101, "-1"])
def test_wrong_counts(given):
    with pytest.raises(ValidationError):
        Options(speaker_count=given)


def test_channel_names_as_people_type_them():
    for given in ("Agent,Jo Li", " Agent ; Jo  Li,", "Agent\r\nJo Li\n", ["Agent", "Jo\0Li"]):
        assert Options(channel_names=given).channel_names == ["Agent", "Jo Li"]
    with pytest.raises(ValidationError, match="no speaker count"):
        Options(channel_names="a,b", speaker_count=3)
    assert list(map(speaker_id, (0, 25, 26, 99))) == ["A", "Z", "AA", "CV"]

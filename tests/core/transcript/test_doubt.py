import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.records import entry, list_batch, report, transcript
from speechmill.outputs.report import render_report
from speechmill.schemas.responses import JobState
from speechmill.store.batches.entries import Done, Entry
from speechmill.store.reader import START, Position, Reader
from speechmill.transcript.document import Segment, Skipped, TranscriptWarning
from speechmill.transcript.doubt import DOUBT_STEPS, doubt_of


def doubt(*confidences, unrecognized=(), **warnings):
    """Of a transcript with ten seconds at each confidence."""
    made = transcript()
    made.segments = [
        Segment(start=10 * n, end=10 * n + 10, text="a", language="en", confidence=confidence)
        for n, confidence in enumerate(confidences)
    ]
    made.coverage.skipped = [
        Skipped(start=a, end=b, reason="unrecognized") for a, b in unrecognized
    ]
    made.warnings = [
        TranscriptWarning(code=code, message="", start=start, end=end)
        for code, (start, end) in warnings.items()
    ]
    return doubt_of(made)


def test_every_sign_of_trouble_adds_doubt():
    clean = doubt(0.9, 0.9)
    assert doubt(1, 1) == 0 < clean < 0.06 < doubt(0.9, 0.6) < doubt(0.6, 0.6) < doubt(0.2, 0.2)
    assert doubt(0.9, 0.9, unrecognized=[(20, 25)]) > 0.15
    assert doubt(0.9, 0.9, truncated=(20, 25)) > 0.15
    for code in ("damaged", "repetition", "low_confidence", "uncertain_language", "newer"):
        assert doubt(0.9, 0.9, **{code: (10, 20)}) > 0.1
    assert doubt(no_speech=(0, 10)) == 0.5 < doubt(unrecognized=[(0, 10)], no_speech=(0, 10))


def test_length_alone_adds_little_and_hides_nothing():
    hour = [0.9] * 360
    assert doubt(*hour) == pytest.approx(doubt(0.9), abs=0.01)
    assert doubt(0.7) < doubt(*hour, *[0.3] * 6, *hour) < doubt(0.3)
    assert doubt(0.3, other_tracks=(0, 3600)) == doubt(0.3)


@given(st.lists(st.floats(0, 1), max_size=12), st.floats(0, 200), st.floats(0, 200))
def test_doubt_is_a_share_and_fits_a_cursor(confidences, start, end):
    value = doubt(*confidences, damaged=(start, end))
    assert 0 <= value <= 1
    assert Position.of_cursor(Position(value, 7).cursor) == (value, 7)


DOUBTS = [0.2, None, 0.9, 0.2, 0.0, 1.0, "failed", 0.2, "queued", 1 / DOUBT_STEPS]


@pytest.fixture
def batch(database):
    def listed(number, doubt):
        if isinstance(doubt, str):
            return entry(str(number), state=JobState(doubt))
        done = Done("key", [], 1, [], doubt, None)
        return Entry(f"file:///in/{number}", str(number), JobState.SUCCEEDED, done=done)

    return list_batch(database, [listed(*pair) for pair in enumerate(DOUBTS)])


@pytest.mark.parametrize("limit", [1, 4])
def test_pages_go_from_the_worst_file_to_those_without_a_doubt(database, batch, limit):
    reader, after, numbers = Reader(database), START, []
    while rows := reader.worst_jobs(batch, None, after, limit):
        assert len(rows) <= limit
        numbers += [row.number for row in rows]
        after = Position.of_cursor(Position(rows[-1].doubt, rows[-1].number).cursor)
    assert numbers == [5, 2, 0, 3, 7, 9, 4, 1, 6, 8]
    assert [row.number for row in reader.worst_jobs(batch, [JobState.FAILED], START, 9)] == [6]


def test_the_report_keeps_its_order_and_its_columns_and_adds_the_rank(database, batch):
    lines = report(database, batch)
    assert [line.rank for line in lines] == [3, None, 2, 3, 7, 1, None, 3, None, 6]
    worst = Reader(database).report(batch, "doubt")
    assert [line.rank for line in worst] == [1, 2, 3, 3, 3, 6, 7, None, None, None]
    first = ["source", "state", "error_code", "error_message", "warnings"]
    for is_brief, more in ((True, []), (False, ["job_id", "metadata"])):
        text = "".join(render_report(lines, as_csv=True, is_brief=is_brief))
        rows = list(csv.reader(io.StringIO(text)))
        assert rows[0] == [*first, *more, "doubt", "rank"]
        assert [row[-2:] for row in rows[1:3]] == [["0.2000", "3"], ["", ""]]


def test_a_job_that_reuses_a_result_of_an_earlier_release_gets_a_doubt(nights):
    nights.put("a.wav", "mumble")
    [first] = nights.jobs(nights.plain_batch()).values()
    with nights.database.write() as connection:
        connection.exec_driver_sql("UPDATE results SET doubt = NULL")
    assert nights.jobs(nights.plain_batch())["a.wav"].doubt == first.doubt > 0

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill.errors import JobError
from speechmill_worker.scheduler.listing.manifest import read_manifest

CLEAN = [
    ("a.mp3", {"language": "de", "prompt": 'Müller, "Sohn"; Köln'}, {"Caller": "Zoë"}),
    ("b, c.mp3", {}, {}),
]


def read(data, name="list.csv", max_rows=100):
    data = data.encode() if isinstance(data, str) else data
    return list(read_manifest(io.BytesIO(data), name, max_rows, lambda: None))


@given(
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    header=st.sampled_from([["source", "language", "prompt"], [" File Name", "LANG", "Prompt "]]),
    above=st.sampled_from([[], [["Calls, March"], []], [["Audio", "", "", ""]], [["", "", ""]]]),
    order=st.permutations(range(5)),
    gap=st.sampled_from([[], [[]], [[""] * 5]]),
)
def test_a_table_reads_the_same_however_it_was_saved(
    separator, ending, encoding, quoting, header, above, order, gap
):
    rows = [
        [*header, "Caller", ""],
        ["a.mp3 ", "de", CLEAN[0][1]["prompt"], "Zoë", ""],
        ["b, c.mp3", "", "", "", ""],
    ]
    first, second, third = ([row[place] for place in order] for row in rows)
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*above, first, second, *gap, third, *gap])
    found = read(out.getvalue().encode(encoding))
    assert [(row.source, row.options, row.metadata) for row in found] == CLEAN


def test_json_lines():
    first = {"Path": "a.mp3", **CLEAN[0][1], "metadata": {"Caller": "Zoë"}}
    text = f'// tonight\n{json.dumps(first)}\r\n\r\n{{"source": "b, c.mp3", "language": null}}'
    assert [(row.source, row.options, row.metadata) for row in read(text, "list")] == CLEAN


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a.mp3\nb, c.mp3", "list.txt"),
        ("# tonight\r\n a.mp3 \r\n\r\nb, c.mp3\r\n", "list"),
        ('a.mp3,,\n,,\n"b, c.mp3",,\n', "list.csv"),
        ("Tonight\nSOURCE\na.mp3\nb, c.mp3\n", "list.csv"),
    ],
)
def test_one_source_a_line(text, name):
    assert [row.source for row in read(text, name)] == ["a.mp3", "b, c.mp3"]


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ('source,prompt\na,"two\nlines"\nb,x,y\n,z\nc\n', {4: "more cells", 5: "no source"}),
        (
            '{"source": "a"}\n{"source": \n[1]\n{"source": 5}\n',
            {2: "not JSON", 3: "object", 4: "no source"},
        ),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_spares_the_others(text, faults):
    rows = read(text)
    assert len(rows) == 4
    assert {row.line for row in rows if row.fault} == faults.keys()
    assert all(faults[row.line] in row.fault for row in rows if row.fault)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("source\nMüller.mp3".encode("cp1252"), "name its encoding with --encoding"),
        (b"RIFF\0\0", "not a text file"),
        ("source,language\n\n", "lists no source"),
        ("a.mp3,en\nb.mp3,de\n", "no header that says source"),
        ("Recording,Type\na.mp3,audio\nb.mp3,audio\n", "no header that says source"),
        ("path,url\na,b\n", "the columns 'path' and 'url'"),
        ('source,prompt\na,x\nb,"open\nc,y\n', "unclosed quote in line 3"),
        ('[\n{"source": "a"}\n]', "JSON array"),
        ("a\n" * 101, "more than 100 rows"),
        ("a" * 200_000, "characters in line 1"),
    ],
    ids=range(10),
)
def test_a_fault_of_the_whole_file_comes_before_any_row(data, message):
    data = data.encode() if isinstance(data, str) else data
    with pytest.raises(JobError, match=message):
        next(read_manifest(io.BytesIO(data), "list.csv", 100, lambda: None))


@pytest.mark.parametrize(
    ("text", "name", "sources"),
    [
        ("a.mp3\naudio\nz.mp3", "list.txt", ["a.mp3", "audio", "z.mp3"]),
        ("a\nfile\nz", "list.txt", ["a", "file", "z"]),
        ('path\ttext\na\t"Hello\nb\t"So," I said\nc\tbye"\n', "list.tsv", ["a", "b", "c"]),
        ('source,note\na,"x\n{""y"": 1}"\nb,', "list.csv", ["a", "b"]),
    ],
)
def test_no_row_is_taken_for_something_else(text, name, sources):
    assert [row.source for row in read(text, name)] == sources


def test_a_json_row_may_have_the_api_s_shape():
    [row] = read('{"source": "a", "options": {"language": "fr"}, "age": NaN}', "list.jsonl")
    assert (row.options, row.metadata) == ({"language": "fr"}, {})

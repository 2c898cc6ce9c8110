import pytest
from pydantic import ValidationError

from speechmill.errors import UsageError
from speechmill.schemas.requests import JobOptions
from speechmill.transcript.options import Options
from speechmill.transcript.vocabulary import recorded
from speechmill_cli.flags.options import _text_of

TERMS = ["1,3-diene", "New York", "O'Hara", "Zoë"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Zoë\nNew York\nO'Hara\n1,3-diene",
        "\r\n Zoe\u0308 \r\n\r\nNew\u00a0 York\r\nO'Hara\r\nZoë\r\n1,3-diene\r\n",
        '"Zoë",,\n"New York",,\n,,\nO\'Hara;\n"1,3-diene"\t',
        "Zoë, New York, O'Hara, 1,3-diene",
        "- Zoë\r* New York\r\u2022 O'Hara\r- 1,3-diene",
    ],
)
def test_a_list_as_people_save_it_gives_the_same_terms(tmp_path, text, encoding):
    (file := tmp_path / "terms.txt").write_bytes(text.encode(encoding))
    assert Options(vocabulary=_text_of("--vocabulary", str(file))).vocabulary == TERMS


@pytest.mark.parametrize("data", ["Zoë".encode("cp1252"), b"PK\3\4\0\0", None])
def test_a_file_that_is_no_text_is_refused_by_name(tmp_path, data):
    if data:
        (tmp_path / "terms").write_bytes(data)
    with pytest.raises(UsageError, match=r"--vocabulary: .*terms"):
        _text_of("--vocabulary", str(tmp_path / "terms"))


@pytest.mark.parametrize(
    ("terms", "said"),
    [(list(map(str, range(10_001))), "10,001 terms"), (["word " * 30], "one on each line")],
)
def test_limits(terms, said):
    with pytest.raises(ValidationError, match=said):
        Options(vocabulary=terms)


def test_a_long_list_is_recorded_as_a_digest_that_is_no_list():
    assert recorded({"vocabulary": TERMS}) == {"vocabulary": TERMS}
    first, second = (recorded({"vocabulary": [f"a{n + k}" for n in range(500)]}) for k in (0, 1))
    assert first != second
    assert len(str(first)) < 120
    assert Options(**first).vocabulary == first["vocabulary"]
    with pytest.raises(ValidationError, match="only the digest"):
        JobOptions(**first)

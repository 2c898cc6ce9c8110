import pytest
from pydantic import ValidationError

from speechmill.schemas.requests import JobOptions
from speechmill.transcript.options import Options


@pytest.mark.parametrize(
    "given",
    ["de,en", "EN, de", "en de", "German; English", "en-US/de_AT", ["en", "de"], "de,en,de,"],
)
def test_candidate_languages_as_people_type_them(given):
    assert Options(language=given).languages == ("de", "en")


def test_one_language_or_none():
    typed = ["Haitian Creole", "en,EN", " auto ", "", [], None]
    assert [Options(language=text).sole_language for text in typed] == ["ht", "en"] + [None] * 4
    with pytest.raises(ValidationError, match="unknown language 'xx'"):
        Options(language="en,xx")


def test_new_options_are_written_only_when_they_are_on():
    """The first release's client refuses a transcript with an option that it does not know."""
    assert {"words", "split_channels"}.isdisjoint(Options().model_dump())
    assert JobOptions(words=True).decoding().model_dump()["words"] is True

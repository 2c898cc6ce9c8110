import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill_worker.synthesis.matching import matches, similarity

TEXT = "The engineer slept on the boat, and the village took turns to feed him every evening."


@pytest.mark.parametrize(
    ("written", "heard", "language"),
    [
        ("It cost five dollars and fifty cents.", " it cost $5.50", "en"),
        ("About 1,500 left in the 1960s.", "About fifteen hundred left in the 1960s", "en"),
        ("Call 555-010-4567 today.", "Call 5550104567 today.", "en"),
        ("Chapter XII", "Chapter 12.", "en"),
        ("The colour of my neighbour's grey tyre", "The color of my neighbors gray tire", "en"),
        ("Dr. Wojciech met Siobhan at the café.", "Doctor Voychek met Shivon at the cafe", "en"),
        ("Eight.", "Hate.", "en"),
        ("Es kostet 25 Euro.", "es kostet fünfundzwanzig Euro", "de"),
        ("我们今天有23个学生来上课。", "我們今天有二十三個學生來上課", "zh"),
        ("* * *", "", "en"),
    ],
)
def test_the_same_speech_matches(written, heard, language):
    assert matches(written, heard, language)
    assert matches(heard, written, language)


@pytest.mark.parametrize(
    "heard",
    [
        TEXT.replace("and the village took ", ""),
        TEXT.replace("The engineer slept ", ""),
        TEXT.replace("boat,", "boat, slept on the boat,"),
        TEXT.replace(" every evening.", ""),
        TEXT + " Thank you for watching.",
        "",
        "A woman with a basket of eggs sat down on the steps and waited for the office to open.",
    ],
)
def test_damaged_speech_does_not(heard):
    assert not matches(TEXT, heard, "en")
    assert similarity(TEXT, heard, "en") < 0.96


def test_short_and_unspaced_texts_can_fail():
    assert not matches("Yes.", "", "en")
    assert not matches("Yes.", "Thank you for watching.", "en")
    assert not matches("Good morning.", "Thank you.", "en")
    assert not matches("我们今天有很多学生来学校上课。", "我们今天有很多学生", "zh")


@given(st.text(max_size=30), st.text(max_size=30), st.sampled_from(["en", "de", "ja", "ru", "zh"]))
def test_any_text_matches_itself(text, other, language):
    assert matches(text, text, language)
    assert similarity(text, text, language) == 1
    assert 0 <= similarity(text, other, language) <= 1

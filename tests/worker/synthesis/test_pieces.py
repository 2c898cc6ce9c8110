import textwrap

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import data
from speechmill_models.errors import RequestError
from speechmill_models.synthesis import Script
from tests.reading import pieces_of

BOOK = data.BOOK.read_text(encoding="utf-8")


class Budget:
    def __init__(self, size=300, language="en"):
        self.size, self.language, self.num_calls, self.num_characters = size, language, 0, 0

    def script(self, text):
        self.num_calls += 1
        self.num_characters += len(text)
        return Script(text if regex.search(r"\w", text) else "", (), len(text) <= self.size)


def texts(text, *budget):
    return [piece.text for piece in pieces_of(text, Budget(*budget))]


def visible(text):
    return regex.sub(r"[\s\x00-\x1f\xad\u200b\u200d\ufeff]", "", text)


@pytest.mark.parametrize(
    "marked",
    [
        "One. |Two! |Three? |Four",
        "Mr. Smith met Dr. J. R. Jones at St. Paul's. |They left.",
        "It costs 3.50, e.g. Tea. |See No. 5 and p. 12.",
        "He lives in the U.S. |She does not. |The U.S. Army does.",
        "Dial ext. 12 for 5s. 6d. |Then wait.",
        "So did I. |Tom did not.",
        "Call the rep. |Ask for a prof. |Go.",
        '"Oh!" he said. |"Why?" Tom asked. |"Go." |She went.',
        "Wait... what? |Well . . . |That is all… |Yes.",
        "(It was late.) |We left.[1] |Then it rained.",
        "see example.com today. |all in lower case. |fine",
        "你好。|他说\uff1a「走吧\uff01」|好。",
        "「行こう。」と言った。|はい。",
        "यह एक है। |वह दो है।",
        "كيف حالك؟ |بخير.",
        "« Quoi ? » |Il part.",
    ],
)
def test_sentences(marked):
    assert texts(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


def test_a_german_ordinal_ends_no_sentence():
    assert texts("Am 3. Mai kam er. Gut.", 300, "de") == ["Am 3. Mai kam er.", "Gut."]


@pytest.mark.parametrize(
    "lines",
    [
        ["Chapter 1", "The Long Road", "It was dark and the wind had begun to rise again."],
        ["# Title", "some text"],
        ["Buy these:", "- eggs", "- milk", "1. Go home", "2. Cook"],
        ["turn on the lights", "what time is it", "play some music"],
        ["The birch canoe slid on the smooth planks", "Glue the sheet to the dark background"],
        ["Hello there.", "turn on the lights", "what time is it", "Play some music"],
        ["Above", "* * *", "Below"],
    ],
)
def test_lines_that_stand_alone(lines):
    assert texts("\n".join(lines)) == lines


@pytest.mark.parametrize("width", [30, 45, 60, 80, 120])
def test_wrapping_changes_nothing(width):
    paragraphs = [" ".join(paragraph.split()) for paragraph in BOOK.split("\n\n")]
    wrapped = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs)
    plain = [(p.text, p.boundary) for p in pieces_of("\n\n".join(paragraphs), Budget())]
    assert [(p.text, p.boundary) for p in pieces_of(wrapped, Budget())] == plain


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "\n\f"),
        (" ", "\xa0"),
        ("er", "e\xadr"),
        (".", ".\u200b"),
        ("M", "M\u200d"),
        ("Chapter", "\ufeffChapter"),
        ("Chap", "\x1b[1;31mChap\x1b[0m"),
    ],
)
def test_an_untidy_file_is_spoken_as_a_clean_one(old, new):
    assert texts(BOOK.replace(old, new)) == texts(BOOK)


def test_words_broken_at_the_margin_are_joined():
    assert texts("An exam\xad\nple of a well-\nknown thing.") == [
        "An example of a well-known thing."
    ]


def test_the_marks_of_a_quotation_are_not_part_of_it():
    text = "> It was late, and there were only\n> 5 of us.\n>\n> > Go.\n\n>5 came."
    assert texts(text) == ["It was late, and there were only 5 of us.", "Go.", ">5 came."]


def test_each_piece_says_what_follows_it():
    text = "# A\n\nOne two three, four five six.  Go.\n\n# B\n\n😀\n"
    assert [(p.script.text, *p[-3:]) for p in pieces_of(text, Budget(20))] == [
        ("A", 0, "paragraph", "A"),
        ("One two three,", 1, "clause", ""),
        ("four five six.", 1, "sentence", ""),
        ("Go.", 2, "chapter", ""),
        ("B", 3, "paragraph", "B"),
        ("", 4, "end", ""),
    ]


@pytest.mark.parametrize("text", ["word " * 62, "x" * 310, "好" * 310, "e\u0301" * 155])
def test_parts_are_even(text):
    sizes = [len(part) for part in texts(text, 100)]
    assert len(sizes) == 4
    assert max(sizes) - min(sizes) <= 6


@pytest.mark.parametrize("amount", ["$1,234.50", "£2.5 million", "5 €", "10 000", "12:30 pm"])
@pytest.mark.parametrize("around", ["ab ", "好"])
def test_an_amount_is_never_cut(amount, around):
    for size in range(14, 30):
        parts = texts(f"{around * 7}{amount}{' ' * around.isascii()}{around * 7}", size)
        assert any(amount in part for part in parts), parts


def test_a_character_that_cannot_fit_is_refused():
    with pytest.raises(RequestError, match="too long"):
        texts("ok e" + "\u0301" * 50, 20)


TOKENS = [*'ab A1.,!?"-—。好…$#\n\r\f\xad\u200b\u200d\ufeff\0😀', "\n\n", ". ", "Mr. ", "e\u0301"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(TOKENS), max_size=60).map("".join), st.integers(12, 40))
def test_nothing_is_lost_and_everything_fits(text, size):
    pieces = list(pieces_of(text, Budget(size)))
    for piece in pieces:
        assert piece.script.fits
        assert piece.text == " ".join(piece.text.split())
        assert visible(piece.text)
    kept = visible("".join(piece.text for piece in pieces))
    assert kept.replace("-", "") == visible(text).replace("-", "")  # a broken word is mended


@pytest.mark.parametrize(
    "unit", [BOOK, "x", "word ", "好", "1", ".", "a\n", "e\xad\n"], ids=range(8)
)
def test_a_long_text_is_cut_with_few_questions(unit):
    text, voice = unit * (100_000 // len(unit)), Budget()
    num_pieces = sum(1 for _ in pieces_of(text, voice))
    assert voice.num_calls < 2 * num_pieces
    assert voice.num_characters < 3 * len(text)


def test_pieces_come_as_they_are_asked_for():
    voice = Budget()
    assert next(pieces_of(BOOK * 100, voice)).text == "Chapter IV"
    assert voice.num_calls == 1

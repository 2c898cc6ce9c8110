import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words
from pydantic import ValidationError

from harness.records import transcript
from speechmill.errors import JobError
from speechmill.transcript.document import Word
from speechmill.transcript.options import Options
from speechmill.transcript.redaction.redactor import may_lose, redacted


def taken(text, *kinds):
    return "|".join(
        s.text for s in redacted(transcript(*text.split("|")), kinds or ["cards"]).segments
    )


@pytest.mark.parametrize(
    "marked",
    [
        "It is <4532 0151 1283 0366>.",
        "It is <4532-0151-1283-0366>, thanks.",
        "<4532015112830366>",
        "So <four five three two, oh one double five>.|<One two eight three, zero three six six>.",
        "<Forty-five thirty-two, oh one fifty-one, twelve eighty-three, oh three sixty-six>",
        "So <4532>, sorry, hold on, my dog is barking, <0151>.|Yes?|<1283> and the last is <0366>.",
        "It's <four five three to>, did you get that, <for one five one> okay <one two ate three>",
        "It's <4532 01> Steve <1 1283 0366>.",
        "<4,532>, okay, <1987>, then I think <2014>, and the last part is <0366>.",
        "The card is <45 32> yes <01 51> yes <12 83> yes <03 66>.",
        "<4532 0151 1283 0366>. It expires <12/27>, and the code is <123>. Pay $250 on May 3rd.",
        "<4532 0151 1283 0366>.|And the expiry?|<March twenty twenty-nine>.",
        "Which card?|The same.|And the three digits on the back?|They are <nine, one, one>.",
        "My debit card ends in <0366>, and I paid 1,250 dollars with it in 2019.",
        "<4532 0151 1283>.|Yes.|<0366>.|Am I all set?",
        "okay got that thank you".join([" <45> "] * 8).strip(),
        "okay I have got that".join([" <4532> ", " <1987> ", " <2014> ", " <1866> "]).strip(),
        "The card is" + ("word " * 70).join([" <4532> "] * 4).rstrip(),
        "And the CVV please?|It's <123>",
        "The security code?|<four>.|Yes.|<One>.|Yes.|<Two>.|Just one moment.",
        *(
            f"<4532 0151 1283 0366>.|And the security code?|Let me turn it over, it is <{code}>."
            for code in ("four hundred and twelve", "seven hundred", "4.12", "4:12", "1987")
        ),
        "My card.|When does it expire?|" + "wait " * 16 + "<May 2027>",
        "My card.|And the end date on that one please?|<September twenty-eight>",
        "My card.|Expiry month?|<Nine>",
        "I got three chairs on June fifth, twenty twenty one. Ready? <4532>, hold on, "
        "<twenty fourteen> and what follows is <1283 0366>. "
        "Come at ten thirty on the twenty third of March.",
    ],
)
def test_a_card_goes_however_it_is_said(marked):
    assert taken(re.sub("[<>]", "", marked)) == re.sub("<.*?>", "[card]", marked)


@pytest.mark.parametrize(
    "text",
    [
        "That is $1,250.50, or 1200 euros, due on 12/03/2026 at 10:30.",
        "The wars of 1914, 1939, 1950 and 1982 cost two million five hundred thousand lives.",
        "He was born in 1914, married in 1939, moved in 1950 and died in nineteen eighty-two.",
        "I am 45, my wife is 43, our boys are 12 and 15, and we lived at number 22 for 10 years.",
        "My card was charged 4500 dollars on March 3, 2024, and $320 in April.",
        "The lease expires in March 2026. Call 555 0100.",
        "Oh, I went to one of the two shops for one thing.",
        "I paid by card on March 3, 2024, and again on April 15, 2024. The total was 1250",
        "My credit limit is 5000 and the balance is 1200",
        "250 orders in January, 310 in February, 420 in March and 515 in April",
        "The populations were 125,000, 340,000 and 560,000",
    ],
)
def test_amounts_and_dates_stay_under_cards(text):
    assert taken(text) == text


@pytest.mark.parametrize(
    "marked",
    [
        "PIN <1234>, room 123, in <1987>, for $<1,250>.",
        "<one two, um, three four> but one two three",
        "<twelve thirty-four> or <two thousand and five> but two hundred and fifty-three",
        "<double five double oh> but 10 to 15",
        "It is <one two>|<three four>.",
    ],
)
def test_numbers_takes_any_four_digits(marked):
    assert taken(re.sub("[<>]", "", marked), "numbers") == re.sub("<.*?>", "[number]", marked)


@given(st.data())
def test_no_digit_of_any_card_is_left_and_no_saved_window_had_one(data):
    def said(group):
        digits = " ".join(num2words(int(digit)) for digit in group)
        pairs = " ".join(
            num2words(int(p)) if p[0] != "0" else f"oh {p[1]}" for p in (group[:2], group[2:])
        )
        return data.draw(st.sampled_from([group, digits, pairs, " ".join(group)]))

    groups = data.draw(st.lists(st.from_regex(r"[0-9]{4}", fullmatch=True), min_size=4, max_size=4))
    between = st.sampled_from([" ", ", ", "|", " - ", ". Sorry, wait. ", "|Yes.|"])
    text = "The card is " + "".join(said(group) + data.draw(between) for group in groups) + "Bye."
    left = taken(text).split("|")
    assert not any(map(may_lose, left)), (text, left)
    assert all(may_lose(a) for a, b in zip(text.split("|"), left, strict=True) if a != b)


def test_words_times_and_kinds():
    made = transcript("pin 12 34 ok")
    spelled = enumerate(made.segments[0].text.split())
    made.segments[0].words = [Word(word=w, start=n, end=n + 0.8, probability=1) for n, w in spelled]
    once = redacted(made, ["numbers"])
    words = [(w.word, w.start, w.end) for w in once.segments[0].words]
    assert words == [("pin", 0, 0.8), ("[number]", 1, 2.8), ("ok", 3, 3.8)]
    assert [tuple(dict(r).values()) for r in once.redactions] == [(0.8, 3.0, "number")]
    assert (once.text, redacted(once, [])) == ("pin [number] ok", once)
    assert redacted(once, ["cards"]).provenance.options.redact == ["cards", "numbers"]


def test_another_language_is_refused_unless_it_is_translated():
    made = transcript("vier fünf drei zwei")
    made.segments[0].language = "de"
    with pytest.raises(JobError, match="only English"):
        redacted(made, ["cards"])
    with pytest.raises(ValidationError, match="only English"):
        Options(language="de", redact="cards")
    assert Options(language="de", task="translate", redact="Numbers; card").redact == [
        "cards",
        "numbers",
    ]

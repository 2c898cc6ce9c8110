import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill_models.text.spelling import spell_out

ENGLISH = """
0 | zero
1,234,567 | one million two hundred and thirty-four thousand five hundred and sixty-seven
10 000 | ten thousand
3.14 and .5 | three point one four and point five
It was 5. Then -3.5 | It was five. Then minus three point five
007 | zero zero seven
1234567890123 | one two three four five six seven eight nine zero one two three
2,000,000,000,000,000 | two quadrillion
10-20 | ten to twenty
1,000-2,000 | one thousand to two thousand
3/4, 2 1/2, 1½, ⅔ | three quarters, two and a half, one and a half, two thirds
24/7 | twenty-four seven
v3.11.7 | v three point eleven point seven
(555) 010-4567 | five five five, zero one zero, four five six seven
+44 20 7946 | plus four four, two zero, seven nine four six
$1,234.50 | one thousand two hundred and thirty-four dollars and fifty cents
€5 or 5 € | five euros or five euros
£2.5 million | two point five million pounds
$1, $0.99, £1.01 | one dollar, ninety-nine cents, one pound and one penny
$3bn | three billion dollars
$5-10 | five to ten dollars
-$5 | minus five dollars
a $5 bill | a five dollar bill
$1999 | one thousand nine hundred and ninety-nine dollars
2.5% | two point five percent
10%-20% | ten percent to twenty percent
1st, 22nd, 103rd | first, twenty-second, one hundred and third
1999, 1905, 1900 | nineteen ninety-nine, nineteen oh five, nineteen hundred
2005, 2024 | two thousand and five, twenty twenty-four
1234 apples | one thousand two hundred and thirty-four apples
in 1984 things | in nineteen eighty-four things
the 1990s and '80s | the nineteen nineties and eighties
1914-1918 | nineteen fourteen to nineteen eighteen
3:05 pm, 12:00, 14:30 | three oh five PM, twelve o'clock, fourteen thirty
At 9 a.m. we left at 5 p.m. | At nine AM we left at five PM.
9-5pm | nine to five PM
2024-03-05 | March fifth, twenty twenty-four
25/12/2020 | December twenty-fifth, twenty twenty
3/4/2020 | three four twenty twenty
5 May 2020 | the fifth of May twenty twenty
Jan. 3, 1999 | January third, nineteen ninety-nine
1 kg, 5 km, 6 ft | one kilogram, five kilometers, six feet
-5°C, 90°, 5 m² | minus five degrees Celsius, ninety degrees, five square meters
5 in all | five in all
R&D: 1+1=2 | R and D: one plus one equals two
§ 5, #1, No. 7 | section five, number one, number seven
x², H₂O | x squared, H two O
Chapter IV | Chapter four
Part I: Henry VIII | Part one: Henry the eighth
mp3 | mp three
47 ㎡ | forty-seven square meters
€3,50 or 1.200,00 € | three euros and fifty cents or one thousand two hundred euros
₹1,00,000 | one hundred thousand rupees
£3 10s. and 1s. 6d. | three pounds ten shillings and one shilling six pence.
1 000 500 | one million five hundred
1e-5 | one times ten to the power of minus five
1-800-CATS | one, eight zero zero-CATS
x <= 3, y != 4 | x is at most three, y is not equal to four
5 * x > 2 - 1 = y | five times x is greater than two minus one equals y
it fell to \u20135 | it fell to minus five
File > Open | File > Open
Ask a_b-2@x.org. | Ask a underscore b dash two at x dot org.
(www.a.com/b?c#d) | (www dot a dot com slash b question mark c hash d)
٣٤ | thirty-four
"""


@pytest.mark.parametrize("row", ENGLISH.strip().splitlines())
def test_english(row):
    written, said = row.split(" | ")
    assert spell_out(written, "en") == said


@pytest.mark.parametrize(
    "text", ["The book I read", "Malcolm X, Part C", "Café, naïve, 你好 😀", "=====", "a\n  b", ""]
)
def test_the_rest_stays(text):
    assert spell_out(text, "en_GB") == text


@pytest.mark.parametrize(
    ("language", "written", "said"),
    [
        ("de", "1.200,50 €", "eintausendzweihundert Euro fünfzig"),
        ("de", "Am 3. Mai 1987", "Am 3. Mai neunzehnhundertsiebenundachtzig"),
        ("de", "1 Tag, 12:30, 3.5", "1 Tag, 12:30, 3.5"),
        ("fr-FR", "1 200 et 2,5 %", "mille deux cents et deux virgule cinq pour cent"),
        ("es", "35 casas, 200 casas y 1,000", "treinta y cinco casas, 200 casas y 1,000"),
        ("ru", "5 книг", "5 книг"),
        ("", "5", "5"),
    ],
)
def test_other_languages_as_far_as_is_certain(language, written, said):
    assert spell_out(written, language) == said


TOKENS = [*"0123456789,.-/: $€%°½²+&\n", "000", "1999", "th", "May ", "km", "pm", "IV", "é"]
TEXTS = st.lists(st.sampled_from(TOKENS) | st.characters(), max_size=25).map("".join)


@settings(max_examples=400)
@given(TEXTS, st.sampled_from(["de", "es", "fr", "it", "nl", "pt"]))
def test_any_text_is_read_and_english_keeps_no_digit(text, language):
    assert not re.search("[0-9]", spell_out(text, "en"))
    assert bool(spell_out(text, language)) == bool(text)


@given(st.lists(TEXTS, max_size=4))
def test_words_between_numbers_are_kept(texts):
    text = " żółw ".join(texts)
    assert spell_out(text, "en").count("żółw") == text.count("żółw")


@pytest.mark.parametrize("unit", ["9", "1,000", "1.", "1-", "$", "1 ", "I", "²", "1/", "+1"])
@pytest.mark.parametrize("language", ["en", "de"])
def test_long_runs_lose_nothing(unit, language):
    text = "1" + unit * (10_000 // len(unit))
    spelt = spell_out(text, language)
    assert len(spelt) >= len(text)
    assert language != "en" or not set(spelt) & set("0123456789")

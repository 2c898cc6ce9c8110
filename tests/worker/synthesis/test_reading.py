import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill.transcript.options import SpeechOptions
from speechmill_models.text.markup import HIDDEN, with_marks_hidden
from speechmill_models.text.spelling import spell_out
from tests.reading import Speller, pieces_of, spoken

READINGS = r"""
We had 200 boats.[14] It sank in 1912.⁵ None came.⁶ | We had two hundred boats. It sank in nineteen twelve. None came.
It cost $30[^a] and we were 18.² So.\n\n[^a]: With tax. | It cost thirty dollars and we were eighteen. So. With tax.
By 1790³ the town²,⁴ and it² had $50² left[3, 4]. | By seventeen ninety the town and it had fifty dollars left.
So he said.† And she,* too [7], as in [8]. | So he said. And she, too, as in [eight].
It was built.12 Then it fell.<sup>3</sup> Yes.[b] | It was built. Then it fell. Yes.
5 m², x², 10³, mc², (a+b)², km² | five square meters, x squared, ten cubed, mc squared, (a plus b)squared, km squared
¹ A note on ¹⁴C and 1¹/₂ word[s] [1848] | A note on fourteen C and one and a half word[s] [eighteen forty-eight]
Dr. Ames of 9 Birch Dr. saw St. Luke's on Pine St. at noon. | Doctor Ames of nine Birch Drive saw Saint Luke's on Pine Street at noon.
Then Dr. Lee went to Mount St. Helens by Lake Dr. | Then Doctor Lee went to Mount Saint Helens by Lake Drive.
At 40 N. Main St., Apt. 4, St. Paul, MN 55101. | At forty North Main Street, Apartment four, Saint Paul, MN five five one zero one.
On 5th Ave. and 42nd St. in Ft. Worth | On fifth Avenue and forty-second Street in Fort Worth
In 1905 Young Dr. Kay met the Dr. there. | In nineteen oh five Young Doctor Kay met the Doctor there.
Visit St Ives. I like Oak St. He does not. | Visit Saint Ives. I like Oak Street. He does not.
CHAPTER I\n\nCharles I fought George V and Louis XIV. | CHAPTER one Charles the first fought George the fifth and Louis the fourteenth.
World War I began, then WWII. Act I opens. | World War one began, then World War two. Act one opens.
King Zog I ruled after Pope John Paul II, as HENRY V did. | King Zog the first ruled after Pope John Paul the second, as HENRY the fifth did.
I told Mary I would. Peter I love you. The Part I played. | I told Mary I would. Peter I love you. The Part I played.
Ask James V. Smith, Malcolm X or John Hale III. | Ask James V. Smith, Malcolm X or John Hale the third.
It was Henry V. He died under James I. Then peace. | It was Henry the fifth. He died under James the first. Then peace.
Call 911 or 555-0199, ext. 204. | Call nine one one or five five five, zero one nine nine, extension two zero four.
My ZIP code is 60614, and my PIN: 1984. | My ZIP code is six zero six one four, and my PIN: one nine eight four.
A 911 call. We called 300 people, and 911 came. | A nine one one call. We called three hundred people, and nine hundred and eleven came.
Write to Boise, Idaho 83702-1234. | Write to Boise, Idaho eight three seven zero two, one two three four.
In Rome, Italy 25000 people came. | In Rome, Italy twenty-five thousand people came.
Press * to stop, or # to go. Dial *69 or #31#. | Press star to stop, or pound to go. Dial star six nine or pound three one pound.
Enter 1234# and hit the * key. We are #1 in C#. | Enter one two three four pound and hit the star key. We are number one in C sharp.
#1 was #MeToo and 2*3*4. | number one was hashtag MeToo and two times three times four.
The appoint-\nment with Her-\nmione was a well-\nknown self-\nevident Anglo-\nSaxon one. | The appointment with Hermione was a well-known self-evident Anglo-Saxon one.
Both pre-\nand post-war to-\nday, as to-day is spelt. | Both pre- and post-war to-day, as to-day is spelt.
---\ntitle: A: B\ntags:\n  - x\n---\n# Part II #\n\n**Bold. Still _so_.** | Part two Bold. Still so.
+++\ntitle = "A"\n+++\nHello. | Hello.
---\n\nIt began: slowly. It went on.\nAnd on.\n\n---\nEnd. | It began: slowly. It went on. And on. End.
At 40°26\u203246″ N | At forty degrees twenty-six minutes forty-six seconds N
He wrote: "[I] paid [50] pounds for [t]he rise of 5%³ that Wu² saw (1914-18)² [3, 4]." | He wrote: "[I] paid [fifty] pounds for the rise of five percent that Wu saw (nineteen fourteen to eighteen)."
After the Civil War I left. In the Second World War I flew. For my part I, too, agree. | After the Civil War I left. In the Second World War I flew. For my part I, too, agree.
But Margaret I could not forgive. I told King George I was ill. When I saw James I knew. | But Margaret I could not forgive. I told King George I was ill. When I saw James I knew.
Oh, Mary I did it. She gave Mary X-rays. Thomas I— | Oh, Mary I did it. She gave Mary X-rays. Thomas I—
In 1066 William I conquered. It passed to James I after that. | In ten sixty-six William the first conquered. It passed to James the first after that.
They met Tiglath III, and Malcolm III of Scotland. | They met Tiglath the third, and Malcolm the third of Scotland.
Call Dr. de Vries. Take the Oak St. Bridge. Sing the Latin Ave Maria. | Call Doctor de Vries. Take the Oak Street Bridge. Sing the Latin Ave Maria.
He lived on Baker St. Holmes knew it. On Monday Dr. Hale read the Wall St. Journal. | He lived on Baker Street. Holmes knew it. On Monday Doctor Hale read the Wall Street Journal.
Add 750-1250 g. They call 1848 the year. | Add seven hundred and fifty to one thousand two hundred and fifty grams. They call eighteen forty-eight the year.
My number is 867-1200. Phone: 5550142. Dial "911" unless safe. | My number is eight six seven, one two zero zero. Phone: five five five zero one four two. Dial "nine one one" unless safe.
An hon-\nour in 1914-\n18, un*believ*ably. | An honour in nineteen fourteen to eighteen, unbelievably.
% My Book\n\n# Head {.unnumbered} | Head
---\n"Book title": X\ntags: [\n"a",\n]\n---\nHello. | Hello.
It was for Peter I wept. In 1553 Mary I ruled. Eric XIV saw Apollo XI. | It was for Peter I wept. In fifteen fifty-three Mary the first ruled. Eric the fourteenth saw Apollo XI.
We crossed Oak St. by the Main St. Diner to Port St. Lucie and St. James's St. | We crossed Oak Street by the Main Street Diner to Port Saint Lucie and Saint James's Street.
The ZIP code for it is 10001. So did I² at Whit-\nby.¹Then we left. | The ZIP code for it is one zero zero zero one. So did I at Whitby. Then we left.
"""  # noqa: E501


@pytest.mark.parametrize("row", READINGS.strip().splitlines())
def test_a_text_is_read_as_a_person_reads_it(row):
    written, said = row.replace(r"\n", "\n").replace(r"\u2032", "\u2032").split(" | ")
    assert spoken(written) == (said, ())


@pytest.mark.parametrize(
    "marked",
    [
        "It fell in 1848.³ |Nobody came.[4] |“No.”⁵ |End.",
        "He lives at 12 Elm Dr. |Smith is next door, on Oak Dr. |He is Dr. Who.",
        "# 1. The start",
    ],
)
def test_marks_and_streets_end_sentences_and_stay_in_the_text(marked):
    pieces = pieces_of(marked.replace("|", ""), Speller())
    assert [piece.text for piece in pieces] == [part.strip() for part in marked.split("|")]


@pytest.mark.parametrize(
    ("text", "shown"),
    [("Type the `.` key [7].", "Type the . key."), ("*One* • Two | a | b", "One • Two | a | b")],
)
def test_a_subtitle_loses_only_marks(text, shown):
    assert " ".join(piece.subtitle for piece in pieces_of(text, Speller())) == shown


def test_a_british_voice_calls_the_key_hash():
    said = [spell_out("Press # or *67.", locale) for locale in ("en_GB", "en-AU", "en_US", "en")]
    assert said == [f"Press {key} or star six seven." for key in ("hash", "hash", "pound", "pound")]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"*_`#|[]^1²†., \\", "word", "<sup>", "</sup>"])).map("".join))
def test_hiding_marks_moves_nothing_and_hides_no_word_outside_brackets(text):
    hidden = with_marks_hidden(text)
    assert len(hidden) == len(text)
    assert "[" in text or hidden.count("word") == text.count("word")
    assert HIDDEN not in spoken(text)[0]


@pytest.mark.parametrize("unit", ["*a ", "²", "[1]", "St. ", "Henry I ", "press ", "a-\n", "# a\n"])
def test_a_long_run_of_marks_or_names_is_read(unit):
    """Long enough that quadratic work would run into the suite's timeout."""
    assert spoken(f"{unit * 10_000} end")[0].endswith("end")


def test_a_lexicon_respells_whole_words_once():
    lexicon = {"Siobhan": "shiv-AWN", "Reading": "Redding", "sql": "sequel", "O'Dea": "oh day"}
    lexicon |= {
        "St. John": "Sinjin",
        "day": "night",
        "Zoë": "zo-ee",
        "東京": "とうきょう",
        "R2": "artoo",
    }
    text = "SIOBHAN\u2019s SQL, reading in Reading: Siobhans, "
    text += "O\u2019Dea, St. John, Zoe\u0308, R2, 東京都"
    said = "Shiv-awn\u2019s Sequel, reading in Redding: Siobhans, "
    said += "Oh day, Sinjin, Zo-ee, Artoo, とうきょう都"
    assert spoken(text, lexicon=lexicon)[0] == said
    said = spoken("Ask Dr. Siobhan and Louis XIV.", lexicon=lexicon | {"Louis": "loo-ee"})[0]
    assert said == "Ask Doctor Shiv-awn and Loo-ee the fourteenth."


@pytest.mark.parametrize(
    "table",
    [
        {"Nguyen": "win", "Siobhan": " shiv  awn"},
        '{"Nguyen": "win", "Siobhan": "shiv awn"}',
        "Siobhan,shiv awn\nNguyen,win\nNguyen,win",
        "# names\nSiobhan = shiv awn\r\n\r\nNguyen -> win\r\n",
        "Siobhan: shiv awn\nNguyen\twin\t",
        'My names;;\n;;\nRespelling;Notes;SPELLING\n"shiv awn";a, b;Siobhan\nwin;;Nguyen\n',
        "| Word | Say |\n|---|---|\n| Siobhan | shiv awn |\n| Nguyen | win |",
    ],
)
def test_a_lexicon_may_be_saved_in_many_ways(table):
    assert SpeechOptions(lexicon=table).lexicon == {"Nguyen": "win", "Siobhan": "shiv awn"}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b\nSiobhan\n", "line 2, 'Siobhan', needs"),
        ("a,b,c", "line 1"),
        ("spelling,respelling\na,", "'a' needs"),
        ("a,b\na,c", "both 'b' and 'c'"),
        ("Siobhan,/ʃɪˈvɔːn/", "phonetic signs"),  # noqa: RUF001
        ({"a": 1}, "'a' needs"),
        (["a"], "give an object"),
        ({f"w{n}": "x" for n in range(10_001)}, "more than 10,000"),
    ],
)
def test_a_faulty_lexicon_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        SpeechOptions(lexicon=table)

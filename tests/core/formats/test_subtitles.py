import cProfile
from collections import namedtuple
from itertools import pairwise

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from harness.media import SPOKEN
from harness.records import transcript
from speechmill.formats.subtitles.cues import cues_of
from speechmill.formats.subtitles.scripts import columns
from speechmill.transcript.document import Segment, Word
from speechmill.transcript.options import Options

Shown = namedtuple("Shown", "start_milliseconds end_milliseconds lines")
STORY = SPOKEN["talks/lighthouse.m4a"]
JAPANESE = (
    "古い灯台は、川の河口にある岩の上に立っています。百年以上にわたって、灯台守たちは毎晩"
    "「ちょっと待って」と言いながらiPhone15でチェックし、2,500段の階段を登りました。"
)
CHINESE = (
    "这座古老的灯塔矗立在河口的一块岩石上。一百多年来，看守人每天傍晚都爬上楼梯去点灯，"  # noqa: RUF001
    "并且用COVID-19时期留下的3.5米长的纸记录天气和过往的船只以及每天发生的小事。"
)
THAI = "ประภาคารเก่าแก่ตั้งอยู่บนโขดหินที่ปากแม่น้ำเป็นเวลากว่าหนึ่งร้อยปีที่ผู้ดูแลเดินขึ้นบันไดทุกเย็นเพื่อจุดตะเกียง"
LAO = "ພາສາລາວເປັນພາສາທາງການຂອງສາທາລະນະລັດປະຊາທິປະໄຕປະຊາຊົນລາວແລະເປັນພາສາທີ່ໃຊ້ໃນການສຶກສາ"


def said(text, start, end, language="en", channel=None, words=()):
    timed = [Word(word=word, start=a, end=b, probability=1) for word, a, b in words]
    return Segment(
        start=start,
        end=end,
        text=text,
        language=language,
        channel=channel,
        confidence=1,
        words=timed,
    )


def cues(*segments, duration=1e6, task="transcribe"):
    whole = transcript().model_copy(update={"segments": list(segments), "duration": duration})
    whole.provenance.options = Options(task=task)
    channels = {segment.channel for segment in segments}
    marks = {(0, channel): f"[ch {channel}] " for channel in channels - {None}}
    return [
        Shown(
            start,
            end,
            [marks.get(v, "") * (n == 0) + t for v, ls in turns for n, t in enumerate(ls)],
        )
        for start, end, turns in cues_of(whole, marks)
    ]


def lines(*segments, **more):
    return [line for cue in cues(*segments, **more) for line in cue.lines]


def packed(texts):
    return "".join("".join(texts).split())


TOKENS = [
    *[
        "I",
        "the",
        "and",
        "Mr.",
        "word,",
        "end.",
        "Really?",
        "extraordinarily",
        "3,000.5",
        "«",
        "»",
        "!",
        "été",
    ],
    *["x" * 60, "a-b/" * 20, "👩‍👩‍👧", "\u200b", "\u0301", "。", "っ", "「", " ", "\n", "हिन्दी"],
    *[JAPANESE, CHINESE, THAI, LAO, "灯台", "ー" * 20],
]


@st.composite
def segments(draw, channel):
    clock, made = 0.0, []
    seconds = st.sampled_from([0, 0.001, 0.05, 0.3, 0.3, 0.6, 1.5, 9])
    for _ in range(draw(st.integers(0, 4))):
        start = clock = clock + draw(seconds)
        words = []
        for token in draw(st.lists(st.sampled_from(TOKENS), max_size=12)):
            begun = clock + draw(seconds) * draw(st.booleans())
            words.append((token, begun, clock := begun + draw(seconds)))
        text = draw(st.sampled_from([" ", " ", ""])).join(word for word, _, _ in words)
        given_words = draw(st.sampled_from([words, [], words[::2], words[::-1]]))
        language = draw(st.sampled_from(["en", "en", "ja", "zh", "th"]))
        made.append(said(text, start, clock, language, channel, given_words))
    return made


@given(st.sampled_from([[None], [0, 1], [0, 1, 2]]), st.data())
def test_cues_are_bounded_in_order_and_hold_all_the_text(channels, data):
    spoken = {channel: data.draw(segments(channel)) for channel in channels}
    everything = sorted((s for some in spoken.values() for s in some), key=lambda s: s.start)
    duration = max([1, *(segment.end for segment in everything)])
    made = cues(*everything, duration=duration)
    shown, channel = {channel: [] for channel in channels}, None
    for start, end, its_lines in made:
        assert 0 <= start < end <= min(start + 7000, duration * 1000 + 1e-3)
        assert 1 <= len(its_lines) <= 2
        for line in its_lines:
            assert columns(line) <= 42
            assert line == " ".join(line.split()) != ""
            if label := regex.match(r"\[ch (\d)\] ", line):
                channel = int(label[1])
            shown[channel].append(line[label.end() if label else 0 :])
    assert all(a.end_milliseconds <= b.start_milliseconds for a, b in pairwise(made))
    for channel, some in spoken.items():
        assert packed(shown[channel]) == packed(segment.text for segment in some)


@given(st.lists(st.tuples(st.sampled_from([0, 0, 0, 0.4, 1.1, 20]), st.floats(0.2, 0.8))))
def test_a_word_is_on_screen_when_it_is_said_and_no_cue_spans_a_long_pause(times):
    words, clock = [], 0
    for word, (pause, seconds) in zip(STORY.split(), times, strict=False):
        words.append((word, clock + pause, clock := clock + pause + seconds))
    ahead = iter(words)
    for cue in cues(said(" ".join(word for word, _, _ in words), 0, clock, words=words)):
        held = [next(ahead) for _ in " ".join(cue.lines).split()]
        assert cue.start_milliseconds == pytest.approx(held[0][1] * 1000, abs=1)
        assert cue.end_milliseconds >= held[-1][2] * 1000 - 1
        assert all(b[1] - a[2] < 1 for a, b in pairwise(held))


def test_lines_end_at_sentences_and_phrases():
    made = [cue.lines for cue in cues(said(STORY, 0, 40))]
    assert made[0] == ["The old lighthouse stands on a rock", "at the mouth of the river."]
    assert ["Last winter, a box of their letters", "was found under the kitchen floor."] in made
    for line in (line for cue in made for line in cue):
        assert len(line) > 15
        assert ". " not in line
        assert line.split()[-1] not in ("a", "the", "of", "to", "and", "in")


def test_a_title_stays_with_its_name_and_french_marks_with_their_word():
    text = "They all went over to visit Dr. Watson at his new house."
    assert any("Dr. Watson" in line for line in lines(said(text, 0, 4)))
    text = "Il a demandé à tout le monde : « Pourquoi pas ? » et puis il est parti sans rien dire !"
    for line in lines(said(text, 0, 6, "fr")):
        assert line[0] not in ":?»!"
        assert line[-1] != "«"


def test_short_cues_are_merged_or_lengthened_where_there_is_room():
    made = cues(said("Yes.", 0, 0.3), said("No.", 0.4, 0.6), said("Oh.", 5, 5.2), duration=5.5)
    assert made == [(0, 1000, ["Yes. No."]), (5000, 5500, ["Oh."])]


def test_a_few_words_in_a_long_segment_stay_together():
    assert cues(said("Thank you very much.", 2, 30)) == [(2000, 9000, ["Thank you very much."])]


@pytest.mark.parametrize(
    ("text", "language", "whole"),
    [
        (JAPANESE, "ja", ["iPhone15", "2,500段", "チェック", "灯台守", "ちょっと"]),
        (CHINESE, "zh", ["COVID-19", "3.5米", "灯塔", "楼梯", "天气"]),
    ],
)
@pytest.mark.parametrize("skip", range(5))
def test_chinese_and_japanese(text, language, whole, skip):
    made = lines(said(text[skip:] + text, 0, 30, language))
    assert "".join(made) == text[skip:] + text
    for line in made:
        assert 6 <= columns(line) <= 32
        assert line[0] not in "、。，」ょっェッー"  # noqa: RUF001
        assert line[-1] != "「"
    for word in whole:
        assert sum(line.count(word) for line in made) == "".join(made).count(word)


def test_a_straight_quotation_mark_stays_with_what_it_quotes():
    text = '他说:"我们明天早上八点半在北京大学东门见面,不要迟到!"然后他就走了,我们只好先回家。'
    assert any(line.endswith('!"') for line in lines(said(text, 0, 9, "zh")))


@pytest.mark.parametrize(("text", "language"), [(THAI, "th"), (LAO, "lo")])
def test_vowels_and_marks_stay_with_their_consonant(text, language):
    for skip in range(8):
        made = lines(said("1" * skip + text * 2, 0, 14, language))
        assert len(made) > 2
        assert not any(regex.search(r"^[\p{M}ะาำະາຳ]|[เ-ไເ-ໄ]$", line) for line in made)


def test_a_translation_has_english_lines():
    assert lines(said(STORY, 0, 40, "ja"), task="translate") == lines(said(STORY, 0, 40))


def test_channels_that_speak_at_once_get_a_line_each_on_time():
    made = cues(said(STORY, 0, 40, channel=0), said(STORY, 0.5, 40.5, channel=1))
    assert all({line[:6] for line in cue.lines} == {"[ch 0]", "[ch 1]"} for cue in made)
    assert made[-1].start_milliseconds < 41_000
    assert min(cue.end_milliseconds - cue.start_milliseconds for cue in made) >= 800


@pytest.mark.parametrize(("text", "language"), [(STORY, "en"), (CHINESE * 2, "zh")])
def test_work_grows_with_the_length_and_no_faster(text, language):
    def num_calls(count):
        spoken = [said(text, 30 * n, 30 * n + 30, language) for n in range(count)]
        with cProfile.Profile() as profile:
            cues(*spoken)
        return sum(entry.callcount for entry in profile.getstats())

    assert num_calls(160) < 12 * num_calls(16)

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from harness.records import transcript
from speechmill.transcript.changes import change_between, changed
from speechmill.transcript.correction import Correction, corrected, retimed
from speechmill.transcript.document import Segment, Word


def segment(*words):
    timed = [Word(word=word, start=n, end=n + 1, probability=0.4) for n, word in enumerate(words)]
    text = " ".join(words)
    return Segment(start=0, end=len(words), text=text, language="en", confidence=0.5, words=timed)


def times(before, text):
    return [(w.word, w.start, w.end) for w in retimed(segment(*before.split()), text).words]


def test_changed_words_get_their_neighbours_times():
    assert times("ask mister kilter now", "Ask Mr. Quilter, now") == [
        ("Ask", 0, 1),
        ("Mr.", 1, 1.545),
        ("Quilter,", 1.545, 3),
        ("now", 3, 4),
    ]
    assert times("aa cc dd", "aa bb cc") == [
        ("aa", 0, 0.667),
        ("bb", 0.667, 1.333),
        ("cc", 1.333, 2),
    ]
    assert times("北京 大学", "南京大学")[:2] == [("南", 0, 0.5), ("京", 0.5, 1)]


WORDS = st.lists(st.sampled_from(["a", "bb", "Bb,", "京", "-", "ccc"]), max_size=8)


@given(WORDS.filter(bool), WORDS)
def test_words_spell_the_text_in_order_and_inside_the_segment(before, after):
    words = retimed(segment(*before), " ".join(after)).words
    assert [word.word for word in words] == after
    edges = [0, *(time for word in words for time in (word.start, word.end)), len(before)]
    assert all(earlier <= later for earlier, later in pairwise(edges))


@given(st.lists(st.tuples(st.integers(0, 3), WORDS, st.sampled_from([None, "A", "B"])), max_size=5))
def test_a_version_is_made_again_from_the_one_before_and_its_change(edits):
    before = transcript("a", "bb", "a", "ccc")
    for index, words, speaker in edits:
        change = {"index": index, "text": " ".join(words), "speaker": speaker}
        names = {speaker: " ".join(words)} if speaker else {}
        after = corrected(before, Correction(version=1, segments=[change], speakers=names))
        assert changed(before, change_between(before, after)) == after
        before = after

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechmill.transcript.speakers import counts_of
from speechmill_worker.speakers.clustering import label_by_voice
from speechmill_worker.speakers.pieces import Piece, pieces_of


def talk(voices, seconds=2.0, ends_sentence=True):
    """Pieces of one voice have a cosine of about 0.67, and those of two of about 0."""
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(100, 192))[voices] + 0.7 * chance.normal(size=(len(voices), 192))
    lengths = np.broadcast_to(seconds, len(voices))
    pieces = [Piece(None, 3 * n, 3 * n + s, "", n, 1, ends_sentence) for n, s in enumerate(lengths)]
    return pieces, (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def is_same_grouping(labels, voices):
    return len(set(zip(labels, voices, strict=True))) == len(set(labels)) == len(set(voices))


def test_ten_hours_keep_a_speaker_who_says_a_minute_of_them():
    voices = [n // 7 % 5 for n in range(16_000)]
    voices[9000:9030] = [5] * 30
    assert is_same_grouping(label_by_voice(*talk(voices), counts_of(None)), voices)


@pytest.mark.parametrize(("count", "found"), [(None, 3), ("2", 2), ("2-9", 3), ("4-5", 4)])
def test_a_count_is_kept_to(count, found):
    labels = label_by_voice(*talk([n // 4 % 3 for n in range(60)]), counts_of(count))
    assert len(set(labels)) == found


def test_a_short_reply_is_a_turn_but_a_short_word_inside_a_sentence_is_not():
    voices = [0] * 9 + [1] + [0] * 9 + [1] * 9
    seconds = [0.2 if n == 9 else 2 for n in range(len(voices))]
    reply, word = (label_by_voice(*talk(voices, seconds, end), counts_of(None)) for end in (1, 0))
    assert (reply[9], word[9]) == (reply[-1], word[0])


@settings(max_examples=40)
@given(st.lists(st.floats(0, 5), min_size=1, max_size=6), st.integers(1, 8))
def test_any_few_pieces_get_labels(seconds, count):
    pieces, embeddings = talk(list(range(len(seconds))), seconds)
    labels = label_by_voice(pieces, embeddings, counts_of(str(count)))
    assert len(labels) == len(pieces)
    assert len(set(labels)) <= count


@given(st.lists(st.tuples(st.floats(0, 0.5), st.floats(0, 1), st.booleans()), max_size=40))
def test_pieces_hold_every_word_and_are_short(timings):
    words, clock = [], 0
    for pause, length, is_end in timings:
        words.append(Piece(None, clock + pause, clock := clock + pause + length, "", 0, 1, is_end))
    pieces = pieces_of(words)
    assert sum(piece.num_words for piece in pieces) == len(words)
    assert all(piece.seconds <= 3 for piece in pieces)

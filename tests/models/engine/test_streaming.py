import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from speechmill_models.engine.streaming import BatchStreamer, Step, Stream
from speechmill_models.synthesis import parts_of

END, PAD = 256, 99


def decode(tokens):
    return bytes(tokens).decode(errors="replace")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\ufffd")), st.randoms())
def test_no_character_is_split_however_the_tokens_fall(text, random):
    heard = []
    stream, left = Stream(decode, heard.append), list(text.encode())
    while left:
        count = random.randint(0, 4)
        stream.put(left[:count], [len(heard)])
        left = left[count:]
    assert "".join(step.text for step in heard) == text
    assert [step.number for step in heard] == stream.codes == list(range(len(heard)))


def test_each_row_of_a_batch_gets_its_own_steps_and_never_the_prompt():
    streams = [Stream(decode), Stream(decode)]
    streamer = BatchStreamer(streams, ends={END}, sounds=range(PAD))
    first, second = "é".encode()
    for value in (
        [list(b"prompt"), list(b"PROMPT")],
        [ord("a"), first],  # text with no audio after it
        [ord("b"), second],
        [[1, 2], [PAD, PAD]],
        [END, ord("x")],
        [[3, PAD], [4, 5]],
        [ord("?"), ord("y")],  # the first row has ended
    ):
        streamer.put(np.array(value))
    streamer.end()
    assert streams[0].steps == [(0, "a", ()), (1, "b", (1, 2)), (2, "", (3,))]
    assert streams[1].steps == [(0, "", ()), (1, "é", ()), (2, "x", (4, 5)), (3, "y", ())]


def test_parts_give_each_text_the_audio_that_follows_it():
    channels = [("", ()), ("", (1, 1)), ("a", ()), ("b", (2, 2)), ("", (3, 3)), ("", ())]
    steps = [Step(number, *both) for number, both in enumerate(channels)]
    assert parts_of(steps, 2, 100) == [("", 100), ("a", 0), ("b", 200)]

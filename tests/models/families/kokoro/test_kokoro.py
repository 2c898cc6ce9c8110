# ruff: noqa: RUF001
from contextlib import closing

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from speechmill_models.checkpoints.checkpoint import ONNX_MODEL, Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.families.kokoro import files, runner
from speechmill_models.families.kokoro.fourier import rewrite_convolutions
from speechmill_models.families.kokoro.voice import KokoroVoice
from speechmill_models.synthesis import SynthesisRequest
from tests.reading import pieces_of, spoken


@pytest.fixture(scope="module")
def voice_of(kokoro):
    checkpoint = Checkpoint.in_folder(kokoro)

    def voice(name, language=None):
        data = files.find_voice(checkpoint, name).read_bytes()
        return KokoroVoice(checkpoint, name, data, language)

    return voice


@given(st.sampled_from([7, 11]), st.sampled_from([1, 3, 5]), st.integers(1, 200))
def test_a_rewritten_convolution_gives_the_same_values(num_taps, dilation, length):
    random, pad = np.random.default_rng(length), dilation * (num_taps // 2)
    x, w, b = (random.standard_normal(s, "f") for s in [(1, 64, length), (72, 64, num_taps), 72])
    how = {"dilations": [dilation], "pads": [pad, pad], "strides": [1], "group": 1}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "w", "b"], ["y"], **how)],
        "one",
        *([helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, None, None])] for n in "xy"),
        [numpy_helper.from_array(w, "w"), numpy_helper.from_array(b, "b")],
    )

    def run():
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

    expected = run()
    rewrite_convolutions(graph)
    assert "Conv" not in {node.op_type for node in graph.node}
    np.testing.assert_allclose(run(), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "phonemes"),
    [
        ("af_heart", '"Go," I say — to the bird.', "“ɡˈO,” I sˈA — tə ðə bˈɜɹd."),
        ("bf_emma", "A happy goat.", "ə hˈapi ɡˈQt."),
        ("ef_dora", "Muchas.", "mˈuʧas."),
    ],
)
def test_phonemes_are_spelt_as_the_model_learnt_them(voice_of, name, text, phonemes):
    assert "".join(voice_of(name).phonemiser.phonemes(text)) == phonemes


def test_every_listed_voice_can_say_a_number(kokoro, voice_of):
    assert files.voice_names(Checkpoint.in_folder(kokoro)) == files.voice_names(None)
    for name in files.voice_names(None):
        said, left_out = spoken("1234567890", voice_of(name))
        assert (bool(said), left_out) == (True, ())


def test_a_word_without_sounds_is_named(voice_of):
    assert spoken("Say 你好 or привет ★ now", voice_of("af_heart")) == (
        "Say or now",
        ("你好", "привет", "★"),
    )


def test_a_voice_has_one_language(voice_of):
    with pytest.raises(RequestError, match="speaks en, not de"):
        voice_of("af_heart", "de")
    with pytest.raises(RequestError, match="Mandarin have no phonemiser"):
        voice_of("zf_xiaobei")


def test_a_long_sentence_is_split_and_loses_nothing(voice_of, monkeypatch):
    voice, text, given = voice_of("af_heart"), " ".join(["through the strong bridge"] * 60), []
    pieces = list(pieces_of(text, voice))
    assert " ".join(piece.script.text for piece in pieces) == text
    assert max(len(voice.phonemiser.phonemes(piece.script.text)) for piece in pieces) <= 400

    class Session:
        def run(self, _, feeds):
            given.append(list(feeds["input_ids"][0, 1:-1]))
            return [np.ones((1, 600), np.float32)]

    monkeypatch.setattr(runner, "_load", lambda path: Session())
    with closing(runner.Kokoro(None, 1)) as model:
        model.submit(SynthesisRequest(voice, text)).result()
    assert max(map(len, given)) <= 510
    assert [n for ids in given for n in ids] == voice.phonemiser.ids(
        voice.phonemiser.phonemes(text)
    )


def test_the_speech_is_the_published_graphs_own(kokoro, voice_of):
    voice = voice_of("bm_george")
    ids = voice.phonemiser.ids(voice.phonemiser.phonemes("Good night."))
    feeds = {"input_ids": [[0, *ids, 0]], "style": voice.styles[len(ids) - 1], "speed": [1.0]}
    [[expected]] = onnxruntime.InferenceSession(kokoro / ONNX_MODEL).run(None, feeds)
    with closing(runner.Kokoro(kokoro / ONNX_MODEL, 1)) as model:
        audio = model.submit(SynthesisRequest(voice, "Good night.")).result().audio
    start = np.abs(expected).argmax() - np.abs(audio).argmax()
    np.testing.assert_allclose(audio, expected[start : start + len(audio)], atol=1e-4)
    assert np.square(audio).sum() > 0.999 * np.square(expected).sum()

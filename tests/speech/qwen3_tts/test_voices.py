"""What a checkpoint takes as a voice, and a voice as its text."""

import numpy as np
import pytest

from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.qwen3_tts.script import Sieve
from speechmill_models.synthesis import Casting, Script
from tests.speech.qwen3_tts.build import build, write_json
from tests.speech.qwen3_tts.cases import recording
from tests.speech.qwen3_tts.speaking import family_in

CLIP = recording(110)


@pytest.mark.parametrize(
    ("model", "casting", "message"),
    [
        ("custom", Casting("Bob"), "no voice 'Bob': its voices are eric, ryan, serena, vivian"),
        ("custom", Casting(language="nl"), "'nl'; it speaks: de en es fr it ja ko pt ru zh$"),
        ("custom", Casting(profile=b"{}"), "takes no speaker profile"),
        ("custom", Casting(recording=CLIP), "cannot clone"),
        ("custom", Casting(instruction="a" * 301), "301 tokens; the limit is 300"),
        ("custom-small", Casting(instruction="Shout."), "takes no instruction"),
        ("design", Casting("ryan"), "describe the voice in an instruction"),
        ("design", Casting(recording=CLIP), "cannot clone"),
        ("base", Casting(), "give it a recording"),
        ("base", Casting("ryan"), "no voice 'ryan'"),
        ("base", Casting(recording=CLIP, instruction="Shout."), "takes no instruction"),
        ("base", Casting(recording=CLIP[:12_000]), "1 to 60 s, and this one lasts 0.5 s"),
        ("base", Casting(recording=np.tile(CLIP, 50)), "lasts 65 s"),
        ("base", Casting(recording=0 * CLIP), "silent"),
        ("base", Casting(recording=CLIP * np.nan), "finite"),
    ],
)
def test_refusals(families, model, casting, message):
    with pytest.raises(RequestError, match=message):
        families(model).voice(casting)


@pytest.mark.parametrize(("language", "name"), [(None, "ryan"), ("zh", "vivian"), ("ko", "ryan")])
def test_the_default_voice_is_a_native_if_there_is_one(families, language, name):
    family = families("custom")
    voice = family.voice(Casting(language=language))
    assert (voice.speaker_id, voice.language) == (family.config.speakers[name], language)


def test_sampling_is_as_the_checkpoint_advises(tmp_path):
    advice = build(tmp_path) / "generation_config.json"
    write_json(advice, {"temperature": 0.7, "top_k": 20, "top_p": 0.8})
    assert family_in(tmp_path).voice(Casting()).sampling == Sampling(0.7, 0.8, top_k=20)
    write_json(advice, {"do_sample": False})
    assert family_in(tmp_path).voice(Casting()).sampling.temperature == 0
    advice.unlink()
    assert family_in(tmp_path).voice(Casting()).sampling == Sampling(0.9, top_k=50)


@pytest.mark.parametrize(
    "text",
    ["Dr. Ng paid $1,200 (5%) at 9:30 ©", "Ça va? Привет, ラーメン々 한국 #1", "5 μm, 2π, 10 kΩ"],
)
def test_text_is_passed_on(families, text):
    assert families("custom").voice(Casting()).script(text) == Script(text, (), True)


@pytest.mark.parametrize(
    ("text", "kept", "left_out"),
    [
        ("\n Cafe\u0301\x00so\u00adft\tnow ", "Café soft now", ()),
        ("Good👍🏽job 👩\u200d🚀 🇩🇪", "Good job", ("👍🏽", "👩\u200d🚀", "🇩🇪")),
        ("Say مرحبا or नमस्ते or λόγος.", "Say or or .", ("مرحبا", "नमस्ते", "λόγος")),
        ("caf\ufffd \ud800", "caf", ("\ufffd", "\ud800")),
        ("שלום!", "", ("שלום",)),
        ("* * *", "", ()),
    ],
)
def test_what_cannot_be_said_is_taken_out(families, text, kept, left_out):
    assert families("custom").voice(Casting()).script(text) == Script(kept, left_out, True)


def test_a_fine_tunes_language_brings_its_script():
    assert Sieve(["en", "ar"])("مرحبا") == ("مرحبا", ())


def test_a_text_fits_by_its_tokens(families):
    script = families("custom").voice(Casting()).script
    assert [script(text).fits for text in ("a" * 120, "a" * 121, "好" * 41)] == [True, False, False]

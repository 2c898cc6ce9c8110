"""What a checkpoint takes as a voice, and a voice as its text."""

import numpy as np
import pytest

from harness.qwen3_tts import build, write_json
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_tts.script import TextFilter
from speechmill_models.synthesis import Script, VoiceChoice
from tests.models.families.qwen3_tts.cases import recording
from tests.models.families.qwen3_tts.speaking import family_in

CLIP = recording(110)


@pytest.mark.parametrize(
    ("model", "choice", "message"),
    [
        ("custom", VoiceChoice("Bob"), "no voice 'Bob': its voices are eric, ryan, serena, vivian"),
        ("custom", VoiceChoice(language="nl"), "'nl'; it speaks: de en es fr it ja ko pt ru zh$"),
        ("custom", VoiceChoice(profile=b"{}"), "takes no speaker profile"),
        ("custom", VoiceChoice(recording=CLIP), "cannot clone"),
        ("custom", VoiceChoice(instruction="a" * 301), "301 tokens; the limit is 300"),
        ("custom-small", VoiceChoice(instruction="Shout."), "takes no instruction"),
        ("design", VoiceChoice("ryan"), "describe the voice in an instruction"),
        ("design", VoiceChoice(recording=CLIP), "cannot clone"),
        ("base", VoiceChoice(), "give it a recording"),
        ("base", VoiceChoice("ryan"), "no voice 'ryan'"),
        ("base", VoiceChoice(recording=CLIP, instruction="Shout."), "takes no instruction"),
        ("base", VoiceChoice(recording=CLIP[:12_000]), "1 to 60 s, and this one lasts 0.5 s"),
        ("base", VoiceChoice(recording=np.tile(CLIP, 50)), "lasts 65 s"),
        ("base", VoiceChoice(recording=0 * CLIP), "silent"),
        ("base", VoiceChoice(recording=CLIP * np.nan), "finite"),
    ],
)
def test_refusals(families, model, choice, message):
    with pytest.raises(RequestError, match=message):
        families(model).voice(choice)


@pytest.mark.parametrize(("language", "name"), [(None, "ryan"), ("zh", "vivian"), ("ko", "ryan")])
def test_the_default_voice_is_a_native_if_there_is_one(families, language, name):
    family = families("custom")
    voice = family.voice(VoiceChoice(language=language))
    assert (voice.speaker_id, voice.language) == (family.config.speakers[name], language)


def test_sampling_is_as_the_checkpoint_advises(tmp_path):
    defaults = build(tmp_path) / "generation_config.json"
    write_json(defaults, {"temperature": 0.7, "top_k": 20, "top_p": 0.8})
    assert family_in(tmp_path).voice(VoiceChoice()).sampling == Sampling(0.7, 0.8, top_k=20)
    write_json(defaults, {"do_sample": False})
    assert family_in(tmp_path).voice(VoiceChoice()).sampling.temperature == 0
    defaults.unlink()
    assert family_in(tmp_path).voice(VoiceChoice()).sampling == Sampling(0.9, top_k=50)


@pytest.mark.parametrize(
    "text",
    ["Dr. Ng paid $1,200 (5%) at 9:30 ©", "Ça va? Привет, ラーメン々 한국 #1", "5 μm, 2π, 10 kΩ"],
)
def test_text_is_passed_on(families, text):
    assert families("custom").voice(VoiceChoice()).script(text) == Script(text, (), True)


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
    assert families("custom").voice(VoiceChoice()).script(text) == Script(kept, left_out, True)


def test_a_fine_tunes_language_brings_its_script():
    assert TextFilter(["en", "ar"])("مرحبا") == ("مرحبا", ())


def test_a_text_fits_by_its_tokens(families):
    script = families("custom").voice(VoiceChoice()).script
    assert [script(text).fits for text in ("a" * 120, "a" * 121, "好" * 41)] == [True, False, False]

import json
import sys
import threading
from contextlib import closing

import numpy as np
import onnx
import piper
import pytest
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st

from speechmill_models.engine.request import Sampling
from speechmill_models.errors import EngineClosedError, ModelError, RequestError
from speechmill_models.families.espeak.phonemiser import require_espeak
from speechmill_models.families.piper import files
from speechmill_models.families.piper.runner import Piper
from speechmill_models.families.piper.voice import PiperVoice
from speechmill_models.synthesis import Part, SynthesisRequest
from tests.reading import pieces_of, spoken

TEXT = "The ferry did not leave on time."


@pytest.fixture(scope="module")
def found():
    return files.find_local(files.DEFAULT) or files.download(files.DEFAULT)


@pytest.fixture(scope="module")
def voice(found):
    return PiperVoice(found)


@pytest.fixture(scope="module")
def runner():
    with closing(Piper(2)) as runner:
        yield runner


@pytest.fixture
def altered(found, tmp_path):
    def alter(change):
        settings = json.loads(found.config.read_bytes())
        change(settings)
        (tmp_path / "v.onnx").symlink_to(found.model)
        (tmp_path / "v.onnx.json").write_text(json.dumps(settings))
        return files.find_local(str(tmp_path))

    return alter


def request(voice, text=TEXT, temperature=1.0, seed=0, speed=1.0):
    return SynthesisRequest(voice, text, Sampling(temperature, seed=seed), speed)


def test_a_cached_voice_is_found_however_its_name_is_typed(found):
    assert files.find_local("EN-us_LJSpeech_medium") == found
    assert found.name == files.DEFAULT
    assert not files.is_voice_name("openai/whisper-medium")
    assert files.find_local("openai/whisper-medium") is None


def test_a_voice_that_is_half_cached_must_be_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--rhasspy--piper-voices/snapshots/abc/de/de_DE/eva_k/x_low"
    folder.mkdir(parents=True)
    (folder / "de_DE-eva_k-x_low.onnx").touch()
    assert files.find_local("de-de-eva-k-x-low") is None
    (folder / "de_DE-eva_k-x_low.onnx.json").touch()
    assert files.find_local("de-de-eva-k-x-low").name == "de_DE-eva_k-x_low"


def test_a_failed_download_names_the_voice(monkeypatch):
    def refuse(repository, filename):
        raise OSError(f"no {filename}")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"no de/de_DE/eva_k/x_low/de_DE-eva_k-x_low\.onnx\.json"):
        files.download("de-de-Eva-K-x-low")


def test_files_and_folders(tmp_path):
    assert files.find_local(str(tmp_path)) is None
    with pytest.raises(ModelError, match="no voice file"):
        files.find_local(str(tmp_path / "a.onnx"))
    (tmp_path / "a.onnx").touch()
    with pytest.raises(ModelError, match=r"lacks a\.onnx\.json"):
        files.find_local(str(tmp_path))
    (tmp_path / "a.onnx.json").write_text("{}")
    before = files.find_local(str(tmp_path))
    assert before == files.find_local(str(tmp_path / "a.onnx"))
    with pytest.raises(ModelError, match="not a Piper voice's settings: it lacks"):
        PiperVoice(before)
    (tmp_path / "a.onnx").write_bytes(b"new")
    assert files.find_local(str(tmp_path)).revision != before.revision
    (tmp_path / "b.onnx").touch()
    with pytest.raises(ModelError, match=r"several voices.*a\.onnx, b\.onnx"):
        files.find_local(str(tmp_path))


def test_the_extra_is_named_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(ModelError, match=r"pip install '\.\[piper\]'"):
        require_espeak("Piper")


def test_a_voice_has_one_language(found):
    assert PiperVoice(found, language="en-GB").language == "en"
    with pytest.raises(RequestError, match="speaks en, not de"):
        PiperVoice(found, language="de")


def test_speakers_go_by_name_then_by_number(found, altered):
    many = altered(lambda s: s.update(num_speakers=3, speaker_id_map={"Ann": 1, "0": 2}))
    assert [PiperVoice(many, name).speaker_id for name in (None, "ann", "0", "2")] == [0, 1, 2, 2]
    with pytest.raises(RequestError, match="from 0 to 2, or one of Ann, 0"):
        PiperVoice(many, "3")
    with pytest.raises(RequestError, match="has one speaker"):
        PiperVoice(found, "Ann")


@pytest.mark.parametrize(
    ("written", "said", "left_out"),
    [
        ("It cost $5.", "It cost five dollars.", ()),
        ("## A *bold* __move__ in C#", "A bold move in C sharp", ()),
        ("See [this](https://example.com).", "See this.", ("https://example.com",)),
        ("* * *", "", ()),
        ("=====", "", ()),
        ("😀", "", ("😀",)),
        ("Say 你好 or привет ★ now", "Say or now", ("你好", "привет", "★")),
        ("Café, Nguyễn, ﬁne, π", "Café, Nguyen, fine, π", ()),
        ("a [[hello]] b\x01\0", "a hello b", ()),
        ("<speak>Hi</speak> <Ann>", "Hi Ann", ("<speak>", "</speak>", "<", ">")),
        ("![A](b.png) &amp; [c](d/e_(f)) \\*g", "A and c g", ("b.png", "d/e_(f)", "*")),
        ("| Cake | 3 | 1/2 |", "Cake, three, one half", ()),
        ("_See_ <a_b@c.de>: x==2 * y", "See a underscore b at c dot de: x equals two times y", ()),
        ("“It\u2019s so.”", '"It\'s so."', ()),
        ("Gen. Lee, Gen. 3", "general Lee, Gen. three", ()),
        ("An IV, part iv, LVIII xx", "An I-V, part four, fifty-eight x x", ()),
        ("Dr. J. Smith saw Rocky II.", "Doctor J Smith saw Rocky two.", ()),
        ("An A* and f**k, a|b, x_y ^ `z", "An A and f k, a b, x y z", (*"***|_^`",)),
        ("D*mn that sh*p.", "D mn that sh p.", ("*", "*")),
        ("*One. Two.* Then 5\u2032 #", "One. Two. Then five", ("\u2032", "#")),
        ("Wait... no—yes!Go…", "Wait, no — yes! Go.", ()),
    ],
)
def test_scripts(voice, written, said, left_out):
    assert spoken(written, voice) == (said, left_out)


def test_a_word_with_a_sound_that_the_voice_lacks_is_named(altered):
    voice = PiperVoice(altered(lambda settings: settings["phoneme_id_map"].pop("θ")))
    assert voice.script("I think so") == ("I so", ("think",), True)


def test_what_fits_goes_by_the_spoken_length(voice):
    assert voice.script("word " * 50).fits
    assert not voice.script("$777 " * 10).fits


@pytest.mark.parametrize(
    ("text", "sound", "count"),
    [("b " * 50, "b", 50), ("ba" * 140, "b", 140), ("W" * 99, "d", 99), ("www " * 70, "d", 210)],
    ids=["letters", "word", "capitals", "clause"],
)
def test_espeak_is_kept_from_dropping_anything(voice, text, sound, count):
    assert voice.phonemiser.phonemes(voice.script(text).text).count(sound) == count


@pytest.mark.parametrize("unit", [".", ". ", "🇺", "| "])
def test_a_long_run_of_what_is_not_said_is_passed_over(voice, unit):
    """Long enough that quadratic work would run into the suite's timeout."""
    assert list(pieces_of(f"a{unit * 100_000}b", voice))[-1].script.text.endswith("b")


@given(st.text(max_size=30))
def test_any_script_can_be_pronounced(voice, text):
    said = voice.script(text).text
    phonemes = "".join(voice.phonemiser.phonemes(said))
    assert "lˌɛtə" not in phonemes
    assert "sɪmbəl" not in phonemes  # noqa: RUF001
    assert bool(said) == bool(phonemes)


def test_without_noise_the_speech_is_pipers_own(found, voice, runner):
    quiet = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    [expected] = piper.PiperVoice.load(found.model).synthesize(TEXT, quiet)
    result = runner.submit(request(voice, temperature=0, seed=5)).result()
    peak = np.abs(result.audio).max()
    np.testing.assert_allclose(result.audio / peak, expected.audio_float_array, atol=2e-3)
    assert result.sample_rate == 22050
    assert result.parts == [Part(TEXT, len(result.audio))]


def test_a_seed_gives_the_same_samples_whatever_runs_beside_it(voice, runner):
    alone = runner.submit(request(voice, seed=1)).result().audio
    num_steps = runner.num_steps
    futures = [runner.submit(request(voice, seed=seed)) for seed in (-2, 1, 1)]
    same = [np.array_equal(future.result().audio, alone) for future in futures]
    assert same == [False, True, True]
    assert runner.num_steps == num_steps + 3


@pytest.mark.parametrize(("speed", "applied"), [(0.8, 0.8), (1.25, 1.25), (4, 1.3), (0.25, 0.7)])
def test_the_speed_that_is_reported_is_exact(voice, runner, speed, applied):
    usual, changed = (runner.submit(request(voice, speed=s)).result() for s in (1, speed))
    assert changed.speed == applied
    assert len(usual.audio) / len(changed.audio) == pytest.approx(applied, rel=0.01)


def test_priority_cancelling_and_closing(voice, monkeypatch):
    entered, release, order = threading.Event(), threading.Event(), []

    def speak(request, graph):
        entered.set()
        release.wait(10)
        order.append(request.text)

    monkeypatch.setattr("speechmill_models.families.piper.runner._speak", speak)
    monkeypatch.setattr("speechmill_models.families.piper.runner.Graph", str)
    with closing(Piper(1)) as runner:
        runner.submit(request(voice, "first"))
        entered.wait(10)
        low, dropped, _ = (
            runner.submit(request(voice, text), priority)
            for text, priority in [("low", 0), ("dropped", 1), ("high", 1)]
        )
        assert dropped.cancel()
        release.set()
        low.result()
    assert order == ["first", "high", "low"]
    with pytest.raises(EngineClosedError):
        runner.submit(request(voice))


@pytest.mark.parametrize(
    "content", [b"version https://git-lfs", onnx.ModelProto(ir_version=8).SerializeToString()]
)
def test_a_damaged_model_fails_only_its_own_requests(altered, voice, runner, content):
    damaged = altered(lambda settings: None)
    damaged.model.unlink()
    damaged.model.write_bytes(content)
    with pytest.raises(ModelError, match="cannot load"):
        runner.submit(request(PiperVoice(damaged))).result()
    assert len(runner.submit(request(voice, "Yes.")).result().audio) > 2000

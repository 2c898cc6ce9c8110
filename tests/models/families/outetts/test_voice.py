"""Speaker profiles, and what becomes of a text."""

import json

import numpy as np
import pytest

from harness.outetts import MARKERS, profile
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.outetts.wording import read_words
from speechmill_models.synthesis import VoiceChoice


def changed(**entry):
    whole = json.loads(profile())
    whole["words"][1] = {k: v for k, v in (whole["words"][1] | entry).items() if v is not ...}
    return json.dumps(whole).encode()


@pytest.mark.parametrize(
    "content",
    [
        profile().decode().encode("utf-8-sig"),
        profile().decode().encode("utf-16"),
        changed(duration=...),
        changed(duration=0.1201),
        changed(word=" Ferry,"),
    ],
    ids=range(5),
)
def test_a_profile_as_people_save_it(family, content):
    given, plain = (family.voice(VoiceChoice(profile=each)) for each in (content, profile()))
    assert given.prompt([]) == plain.prompt([])
    assert (given.language, given.sampling) == ("en", Sampling(0.1, top_k=50))


REFUSED = {
    "not JSON": VoiceChoice(profile=profile()[:-9]),
    'list of "words"': VoiceChoice(profile=b"[]"),
    "is empty": VoiceChoice(profile=b'{"words": []}'),
    "word 1 .* must be an object": VoiceChoice(profile=b'{"words": ["a"]}'),
    "word 2 .*'ferry'.* code 4096": VoiceChoice(profile=changed(codes=[1, 4096])),
    "code -1": VoiceChoice(profile=changed(codes=[-1])),
    "code '7'": VoiceChoice(profile=changed(codes=["7"])),
    'no list of "codes"': VoiceChoice(profile=changed(codes=...)),
    "duration 120; .* 0 to 10": VoiceChoice(profile=changed(duration=120)),
    "duration nan": VoiceChoice(profile=changed(duration=float("nan"))),
    "as it is said": VoiceChoice(profile=changed(word="42")),
    "OuteTTS 1.0": VoiceChoice(profile=changed(c1=[1])),
    "too long: its 50 s": VoiceChoice(profile=profile(codes_per_word=750)),
    "no named voices": VoiceChoice(name="anna"),
    "cannot clone": VoiceChoice(recording=np.zeros(9, np.float32)),
    "no instruction": VoiceChoice(instruction="Whisper."),
    "cannot speak 'fr'": VoiceChoice(language="fr"),
    "Japanese.* profile's language": VoiceChoice(profile=profile().replace(b'"en"', b'"ja"')),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_voice_that_is_refused(family, message):
    with pytest.raises(RequestError, match=message):
        family.voice(REFUSED[message])


@pytest.mark.parametrize(
    ("text", "letters", "left_out"),
    [
        ("Café Straße, Łódź; nai\u0308ve ﬁsh", "cafe strasse lodz naive fish", ()),
        ("It\u2019s here—or:there, co\u00adop", "its here or there coop", ()),
        ("$20 or 3.5%", "twenty dollars or three point five percent", ()),
        ("To Москва and 東京 👍🏽!", "to and", ("Москва", "東京", "👍🏽")),
        ("왜 1년간", "wai one nyeongan", ()),
        ("… こんにちは。", "", ("こんにちは",)),
        (" \n", "", ()),
    ],
)
def test_a_script(family, text, letters, left_out):
    script = family.voice(VoiceChoice()).script(text)
    words, rest = read_words(script.text)
    assert (" ".join(word.letters for word in words), rest) == (letters, ())
    assert (bool(script.text), script.left_out) == (bool(letters), left_out)


def test_a_marker_in_the_text_stays_text(family):
    voice = family.voice(VoiceChoice())
    words, _ = read_words(voice.script("<|audio_end|> <|12|> <|im_end|>").text)
    markers = set(voice.prompt(words).own) & set(MARKERS.values())
    assert markers == {MARKERS[f"<|{name}|>"] for name in ("text_sep", "text_end", "audio_start")}


def test_less_fits_beside_a_longer_speaker(family):
    short, long = (family.voice(VoiceChoice(profile=profile("the " * n, 20))) for n in (5, 100))
    assert short.script("word " * 50).fits
    assert not long.script("word " * 50).fits
    assert not short.script("word " * 200).fits

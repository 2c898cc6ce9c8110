import shutil
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from huggingface_hub.constants import HF_HOME

from harness.media import EXAMPLES, SPOKEN, decode, encode, silence, word_errors
from speechmill_models.families.campplus.files import FILE
from tests.web import web_server

pytestmark = pytest.mark.slow


def said_by(transcript):
    texts = {}
    for segment in transcript["segments"]:
        texts[segment["speaker"]] = f"{texts.get(segment['speaker'], '')} {segment['text']}"
    return texts


def test_speakers_are_added_to_a_finished_file_and_need_no_recogniser(
    command, speech_sets, speaker_model
):
    names = ["1272/1272-128104-0000", "1462/1462-170138-0000", "1272/1272-128104-0001"]
    clips = [decode(speech_sets / f"clips/{name}.mp3")[0] for name in names]
    encode(command.folder / "talk.wav", np.concatenate(clips))
    call = "talk.wav", "-o", "out", "--language", "en"
    assert "Loading" in command(*call)
    plain = (command.folder / "out/talk.wav.json").read_bytes()

    assert "Loading" not in command(
        *call, "--speakers", "--words", speaker_model=str(speaker_model)
    )
    made = command.json("out/talk.wav.json")
    assert [speaker["id"] for speaker in made["speakers"]] == ["A", "B"]
    assert "Quilter" in said_by(made)["A"]
    assert "Quilter" not in said_by(made)["B"]
    assert all(w["speaker"] == s["speaker"] for s in made["segments"] for w in s["words"])
    assert (command.folder / "out/talk.wav.txt").read_text().count("Speaker A: ") == 2
    assert "A: " in command("Quilter", "--local", "--speaker", "a", name="search")
    assert "Nothing" in command("Quilter", "--local", "--speaker", "B", name="search")

    assert "Loading" not in command(*call, "--speaker-count", "1")
    assert [speaker["id"] for speaker in command.json("out/talk.wav.json")["speakers"]] == ["A"]
    assert "Loading" not in command(*call)
    assert (command.folder / "out/talk.wav.json").read_bytes() == plain
    command("talk.wav", "--yes", name="forget")
    assert not list(command.folder.glob("home/results/*/*"))


def test_named_channels_need_no_model_and_give_no_word_twice(command, welcome, lighthouse):
    first = np.concatenate([welcome, silence(1), np.zeros_like(lighthouse)])
    second = np.concatenate([np.zeros_like(welcome), silence(1), lighthouse])
    (command.folder / "in").mkdir()
    encode(command.folder / "in/call.wav", [second + first / 8, first + second / 8])
    encode(command.folder / "in/mono.wav", welcome)
    command("in", "-o", "out", "--channel-names", "Agent,Caller", speaker_model="nowhere")
    made = command.json("out/call.wav.json")
    assert [(s["id"], s["name"]) for s in made["speakers"]] == [("A", "Caller"), ("B", "Agent")]
    assert word_errors(SPOKEN["welcome.mp3"], said_by(made)["A"]) < 0.15
    assert word_errors(SPOKEN["talks/lighthouse.m4a"], said_by(made)["B"]) < 0.15
    mono = command.json("out/mono.wav.json")
    assert ([w["code"] for w in mono["warnings"]], mono["speakers"]) == (["same_channels"], [])


def test_the_model_comes_from_its_makers_once_and_must_be_theirs(command, speaker_model):
    served, asked = [b"<html>Sign in</html>"], []

    def answer(request, _body):
        asked.append(parse_qs(urlsplit(request.path).query))
        return 200, {}, served[0]

    shutil.copy(EXAMPLES / "welcome.mp3", command.folder)
    with web_server(answer) as host:
        hub = {"MODELSCOPE_ENDPOINT": f"http://{host}", "XDG_CACHE_HOME": str(command.folder)}
        hub["HF_HOME"] = HF_HOME
        told = command("welcome.mp3", "-o", "out", "--speakers", status=2, environment=hub)
        assert "its hash differs" in told
        assert "SPEECHMILL_SPEAKER_MODEL" in told
        assert "Loading" not in told
        served[0] = (speaker_model / FILE).read_bytes()
        for _ in range(2):
            command("pull", "speakers", "--to", "copy", name="models", environment=hub)
    assert asked == [{"Revision": ["v1.0.0"], "FilePath": [FILE]}] * 2
    assert "is complete" in command("check", "copy", name="models")
    (command.folder / "copy" / FILE).write_bytes(served[0][:-1])
    assert "is damaged" in command("check", "copy", name="models", status=1)

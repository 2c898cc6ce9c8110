"""Whole jobs with a miniature Qwen3-ASR that knows five clips by heart; see train.py."""

import json
import os
from itertools import pairwise

import numpy as np
import openai
import pytest

from harness.cluster import Cluster
from harness.data import MINIATURE
from harness.media import EXAMPLES, SPOKEN, encode, silence, word_errors
from speechmill import ApiError, JobFailedError
from tests.models.families.qwen.lessons import CHINESE, GERMAN, lessons

KNOWN = lessons()


@pytest.fixture
def offline(tmp_path):
    with Cluster(tmp_path, "tests.cli.offline", home=tmp_path / "home") as cluster:
        yield cluster


def joined(*names):
    return np.concatenate([part for name in names for part in (KNOWN[name][0], silence(5))])


@pytest.mark.parametrize(("layout", "precision"), [("hf", "float32"), ("original", "auto")])
def test_the_clips_are_transcribed_exactly_and_offline(
    offline, tmp_path, original, layout, precision
):
    for name, (audio, *_) in KNOWN.items():
        encode(tmp_path / f"in/{name}.wav", audio)
    encode(tmp_path / "in/mixed.wav", joined("german", "chinese", "voicemail"))
    model = MINIATURE if layout == "hf" else original
    offline.run("transcribe", "in", "-o", "out", "--model", model, precision=precision)
    for name, (audio, code, _, text) in KNOWN.items():
        made = json.loads((tmp_path / f"out/{name}.wav.json").read_bytes())
        assert (made["text"], made["language"], made["warnings"]) == (text, code, [])
        [segment] = made["segments"]  # the lighthouse too, at 40 s
        assert segment["start"] < 0.6 < len(audio) / 16_000 - 1 < segment["end"]
    mixed = json.loads((tmp_path / "out/mixed.wav.json").read_bytes())["segments"]
    assert [(round(s["start"]), s["language"]) for s in mixed] == [
        (0, "de"),
        (13, "zh"),
        (22, "en"),
    ]


def test_word_times_need_the_aligner_and_change_no_text(offline, tmp_path, aligner):
    encode(tmp_path / "a.wav", joined("german", "chinese"))
    call = "transcribe", "a.wav", "-o", "out", "--model", MINIATURE, "--words"
    assert "--aligner Qwen/Qwen3-ForcedAligner-0.6B" in offline.run(*call, status=2)
    assert "not a forced aligner" in offline.run(*call, "--aligner", MINIATURE, status=2)
    assert "times only" in offline.run(*call, "--language", "nl", status=2, aligner=aligner[1])
    offline.run(*call, "--aligner", aligner[1], "--prompt", "<|audio_pad|>")
    made = json.loads((tmp_path / "out/a.wav.json").read_bytes())
    assert (made["text"], len(made["segments"])) == (GERMAN + CHINESE, 4)
    words = [word for segment in made["segments"] for word in segment["words"]]
    assert "".join(word["word"] for word in words) == made["text"].replace(" ", "")
    assert all(a["start"] < a["end"] <= b["start"] for a, b in pairwise(words))


def test_behind_the_api_beside_whisper(tmp_path, tiny):
    path = encode(tmp_path / "a.wav", joined("chinese", "german", "chinese"))
    with Cluster(tmp_path, "speechmill_cli", models=f"{MINIATURE},{tiny.name}") as cluster:
        cluster.serve()
        with openai.OpenAI(base_url=f"{cluster.url}/v1", api_key="none") as sdk:
            *deltas, done = sdk.audio.transcriptions.create(
                file=path, model="whisper-1", stream=True
            )
        assert (
            "".join(event.delta for event in deltas) == done.text == f"{CHINESE} {GERMAN}{CHINESE}"
        )
        heard = cluster.client.transcribe(EXAMPLES / "welcome.mp3", {"model": tiny.name})
        assert word_errors(SPOKEN["welcome.mp3"], heard.text) < 0.15
        with pytest.raises(JobFailedError, match="SPEECHMILL_ALIGNER"):
            cluster.client.transcribe(path, {"words": True})
        for option in ("trust_remote_code", "tokenizer", "aligner"):
            answer = cluster.http.post("/v1/jobs", files={"file": b"x"}, data={option: "true"})
            assert (answer.status_code, option in answer.text) == (400, True)
        with pytest.raises(ApiError, match="not offered"):
            cluster.client.transcribe(path, {"model": str(tmp_path)})
        listed = cluster.run("models", "list", "--server", cluster.url, "--json").splitlines()
        assert [json.loads(line)["use"] for line in listed] == [
            "default",
            "offered",
            "default voice",
        ]


if PUBLISHED := os.environ.get("TEST_PUBLISHED_MODEL"):  # not a skip, since those fail in CI

    @pytest.mark.timeout(3600)
    def test_a_published_checkpoint(command):
        aligner = os.environ.get("TEST_PUBLISHED_ALIGNER")
        timing = ["--words", "--aligner", aligner, "--language", "en"] if aligner else []
        command(EXAMPLES, "-o", "out", "--model", PUBLISHED, *timing)
        for name, text in SPOKEN.items():
            made = command.json(f"out/{name}.json")
            assert word_errors(text, made["text"]) < 0.1
            assert made["segments"][-1]["end"] == pytest.approx(made["duration"], abs=1.5)

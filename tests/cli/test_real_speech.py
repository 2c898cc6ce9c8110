"""Published weights with default settings, on recordings of people."""

import json
import re
import subprocess
import sys

import pytest

from harness.media import decode, word_errors
from speechmill_models.checkpoints import sources
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run

pytestmark = pytest.mark.timeout(900)  # a set takes minutes on one slow core
AUTO = "--model", "auto"


@pytest.mark.parametrize(
    ("name", "status", "limits"),
    [
        ("awkward", 1, ["--file-wer", "20"]),
        ("formats", 0, ["--file-wer", "30"]),
        ("languages", 0, ["--set-wer", "6"]),
        ("nonspeech", 0, []),
    ],
)
def test_a_set_meets_its_manifest(command, tmp_path, speech_sets, name, status, limits):
    command(speech_sets / name, "-o", "out", "--report", "out/report.jsonl", *AUTO, status=status)
    score = [
        sys.executable,
        speech_sets / "score.py",
        speech_sets / name,
        tmp_path / "out",
        *limits,
    ]
    scored = subprocess.run(score, capture_output=True, text=True)
    assert scored.returncode == 0, scored.stdout + scored.stderr


def manifest(folder):
    return map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())


def test_words_are_right_and_timed(command, tmp_path, speech_sets):
    command(speech_sets / "words", "-o", "out", "--words", *AUTO)
    given = speech_sets / "words", tmp_path / "out"
    subprocess.run([sys.executable, speech_sets / "score.py", *given, "--set-wer", "3"], check=True)
    printed = subprocess.check_output([sys.executable, speech_sets / "score_times.py", *given])
    assert float(re.search(rb"within 0.1 s ([\d.]+)%", printed)[1]) > 83


def test_a_language_close_to_parakeets_is_not_passed_off_as_that(command, speech_sets):
    folder = speech_sets / "more-languages"
    expected = {"no-parliament-2.mp3": "no", "ca-common-voice-3.opus": "ca", "ru-fleurs.opus": "ru"}
    command(*(folder / name for name in expected), "-o", "out", *AUTO)
    for name, language in expected.items():
        transcript = command.json(f"out/{name}.json")
        assert transcript["language"] == language
        assert ("parakeet" in transcript["provenance"]["model"]) == (language == "ru")


def test_translation(command, speech_sets):
    folder = speech_sets / "languages"
    name = next(row["path"] for row in manifest(folder) if "hongkong" in row["text"])
    command(folder / name, "-o", "out", "--translate", *AUTO)
    transcript = command.json(f"out/{name}.json")
    assert transcript["language"] == "de"
    assert {"the", "island"} <= set(transcript["text"].lower().split())


def test_thinned_padding_does_not_make_turbo_repeat_itself(speech_sets):
    rows = sorted(manifest(speech_sets / "clips"), key=lambda row: row["duration"])[:30:4]
    clips = [decode(speech_sets / "clips" / row["path"])[0] for row in rows]
    requests = [RecognitionRequest(clip, language="en", thin_padding=True) for clip in clips]
    with open_engine(sources.find("openai/whisper-large-v3-turbo"), "auto") as engine:
        heard = " ".join(result.text for result in run(engine, requests))
    assert word_errors(" ".join(row["text"] for row in rows), heard) < 0.15

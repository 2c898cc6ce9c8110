"""Published weights with default settings, on recordings of people."""

import json
import re
import subprocess
import sys
from difflib import SequenceMatcher

import pytest

from harness.media import decode, word_errors
from speechmill_models.checkpoints import sources
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run

pytestmark = pytest.mark.timeout(900)  # a set takes minutes on one slow core
SMALL = "--model", "openai/whisper-small"


@pytest.mark.parametrize(
    ("name", "status", "limits"),
    [
        ("awkward", 1, ["--file-wer", "20"]),
        ("formats", 0, ["--file-wer", "30"]),
        ("languages", 0, ["--set-wer", "10.5"]),
        ("nonspeech", 0, []),
    ],
)
def test_a_set_meets_its_manifest(command, tmp_path, speech_sets, name, status, limits):
    command(speech_sets / name, "-o", "out", "--report", "out/report.jsonl", *SMALL, status=status)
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


def are_in_their_utterances(words, utterances):
    """For each word. One that is wrong may lie wherever the words that it replaces do."""
    said = [(text, utterance) for utterance in utterances for text in utterance["text"].split()]
    heard = [re.sub(r"[^\w']", "", word["word"]).upper() for word in words]
    matcher = SequenceMatcher(None, [text for text, _ in said], heard, autojunk=False)
    for kind, low, high, first, last in matcher.get_opcodes():
        for place, word in enumerate(words[first:last], low):
            if kind == "equal":
                near = [said[place]]
            else:
                near = said[low:high] or said[max(0, low - 1) : low + 1]
            yield any(
                utterance["start"] - 0.3 <= word["start"] < word["end"] <= utterance["end"] + 0.3
                for _, utterance in near
            )


def test_words_are_timed_inside_their_utterances(command, speech_sets):
    rows = list(manifest(speech_sets / "long"))[::3]
    command(*(speech_sets / "long" / row["path"] for row in rows), "-o", "out", "--words", *SMALL)
    verdicts, num_said = [], 0
    for row in rows:
        segments = command.json(f"out/{row['path']}.json")["segments"]
        words = [word for segment in segments for word in segment["words"]]
        verdicts += are_in_their_utterances(words, row["utterances"])
        num_said += len(row["text"].split())
    assert len(verdicts) == pytest.approx(num_said, rel=0.02)
    assert sum(verdicts) / len(verdicts) >= 0.98


def test_translation(command, speech_sets):
    folder = speech_sets / "languages"
    name = next(row["path"] for row in manifest(folder) if "hongkong" in row["text"])
    command(folder / name, "-o", "out", "--translate", *SMALL)
    transcript = command.json(f"out/{name}.json")
    assert transcript["language"] == "de"
    assert {"the", "island"} <= set(transcript["text"].lower().split())


def test_thinned_padding_does_not_make_turbo_repeat_itself(speech_sets):
    rows = sorted(manifest(speech_sets / "clips"), key=lambda row: row["duration"])[:30:3]
    clips = [decode(speech_sets / "clips" / row["path"])[0] for row in rows]
    requests = [RecognitionRequest(clip, language="en", thin_padding=True) for clip in clips]
    with open_engine(sources.find("openai/whisper-large-v3-turbo"), "auto") as engine:
        heard = " ".join(result.text for result in run(engine, requests))
    assert word_errors(" ".join(row["text"] for row in rows), heard) < 0.15

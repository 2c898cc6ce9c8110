"""whisper-small with default settings on recordings of people."""

import json
import subprocess
import sys

import pytest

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


def test_translation(command, speech_sets):
    folder = speech_sets / "languages"
    rows = map(json.loads, (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines())
    name = next(row["path"] for row in rows if "hongkong" in row["text"])
    command(folder / name, "-o", "out", "--translate", *SMALL)
    transcript = command.json(f"out/{name}.json")
    assert transcript["language"] == "de"
    assert {"the", "island"} <= set(transcript["text"].lower().split())

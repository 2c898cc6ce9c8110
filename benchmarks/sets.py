"""A set of recordings with reference text, and word error rates against it."""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jiwer
from transformers import WhisperTokenizer

_UNSPACED = ("ja", "zh")


@dataclass(frozen=True)
class Recording:
    path: Path
    name: str  # as in the manifest
    text: str
    language: str
    duration: float


def parser_of_sets(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--every", type=int, default=1, help="take every n-th recording")
    return parser


def read_set(folder: Path, every: int = 1) -> list[Recording]:
    """Read manifest.jsonl, keeping every n-th line that has reference text."""
    lines = (folder / "manifest.jsonl").read_text(encoding="utf-8-sig").splitlines()
    rows = [row for line in lines if line.strip() and (row := json.loads(line)).get("text")]
    return [
        Recording(
            path=(folder / row["path"]).resolve(),
            name=row["path"],
            text=row["text"],
            language=row.get("language", "en"),
            duration=row["duration"],
        )
        for row in rows[::every]
    ]


def files_of(recordings: list[Recording]) -> dict[str, Path]:
    return {recording.name: recording.path for recording in recordings}


def word_error_rate(recordings: list[Recording], texts: list[str]) -> float:
    """In percent."""
    return 100 * float(jiwer.wer(*_normalized(recordings, texts)))


def word_errors(recordings: list[Recording], texts: list[str]) -> list[int]:
    """How many words of each are wrong, missing or added."""
    results = map(jiwer.process_words, *_normalized(recordings, texts))
    return [result.substitutions + result.deletions + result.insertions for result in results]


@cache
def normalizer() -> Callable[[str, str], str]:
    """Whisper's, for a text and its language. Chinese and Japanese count characters."""
    tokenizer = WhisperTokenizer.from_pretrained("openai/whisper-tiny")

    def normalize(text: str, language: str) -> str:
        if language == "en":
            return str(tokenizer.normalize(text))
        text = tokenizer.basic_normalize(text)
        return " ".join("".join(text.split())) if language in _UNSPACED else text

    return normalize


def _normalized(recordings: list[Recording], texts: list[str]) -> tuple[list[str], list[str]]:
    normalize = normalizer()
    references = [normalize(recording.text, recording.language) for recording in recordings]
    hypotheses = [normalize(t, r.language) for t, r in zip(texts, recordings, strict=True)]
    return references, hypotheses

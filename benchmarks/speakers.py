"""How many words get the wrong speaker, and what speakers cost, beside senko.

    python -m benchmarks.speakers SPEECH_SETS [--senko PYTHON] [--keep FOLDER]

SPEECH_SETS holds the sets and score_speakers.py. PYTHON is that of an environment with senko 0.2.2,
whose turns are laid on the same words. The calls are mixed down, so that their voices must be told
apart, and six readers of `clips` are joined into one conversation. Linux only.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from harness.media import decode, encode, silence
from speechmill.transcript.document import Transcript
from speechmill.transcript.segments import split, spoken_by

_SETS = "interviews", "calls", "meetings", "long", "readers"
_NUM_READERS, _CLIPS_EACH = 6, 5


def rows_of(folder: Path) -> list[dict]:
    return list(map(json.loads, (folder / "manifest.jsonl").read_text().splitlines()))


def prepare(speech: Path, target: Path) -> list[dict]:
    """Every recording as 16 kHz mono WAV, which senko needs. Returns a manifest with the counts."""
    listed = []
    for name in _SETS:
        (folder := target / name).mkdir(parents=True)
        rows = [readers(speech / "clips", folder)] if name == "readers" else rows_of(speech / name)
        for row in rows if name != "readers" else ():
            audio, row["path"] = decode(speech / name / row["path"])[0], f"{row['path']}.wav"
            encode(folder / row["path"], audio)
        (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        listed += [
            {"source": f"{name}/{r['path']}", "options": {"speaker_count": r.get("speakers", 1)}}
            for r in rows
        ]
    return listed


def readers(clips: Path, folder: Path) -> dict:
    by_reader, chance = defaultdict(list), random.Random(0)
    for row in rows_of(clips):
        by_reader[Path(row["path"]).name.partition("-")[0]].append(row)
    chosen = chance.sample(sorted(by_reader), _NUM_READERS)
    turns = [row | {"speaker": each} for each in chosen for row in by_reader[each][:_CLIPS_EACH]]
    chance.shuffle(turns)
    parts = [part for turn in turns for part in (decode(clips / turn["path"])[0], silence(0.3))]
    encode(folder / "readers.wav", np.concatenate(parts))
    text = " ".join(turn["text"] for turn in turns)
    return {"path": "readers.wav", "text": text, "turns": turns, "speakers": _NUM_READERS}


def timed(*command: object, home: Path) -> tuple[float, float]:
    """The seconds on the clock, and of the processors."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.monotonic(), used()
    environment = os.environ | {"SPEECHMILL_HOME": str(home), "SPEECHMILL_DEVICE": "cpu"}
    subprocess.run(list(map(str, command)), env=environment, check=True, stdout=sys.stderr)
    return time.monotonic() - started, used() - before


def lay_on_words(turns: list[dict], source: Path, target: Path) -> None:
    """Each word gets the turn that is nearest to its middle."""

    def speaker(start: float, end: float) -> str | None:
        middle = (start + end) / 2
        nearest = min(turns, key=lambda t: max(t["start"] - middle, middle - t["end"]), default={})
        return nearest.get("speaker")

    transcript = Transcript.model_validate_json(source.read_bytes())
    transcript.segments = [
        spoken_by(part, label)
        for segment in transcript.segments
        for label, part in split(segment, [speaker(w.start, w.end) for w in segment.words])
    ]
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(transcript.model_dump_json())


def score(speech: Path, folder: Path, output: Path) -> str:
    command = [sys.executable, speech / "score_speakers.py", folder, output]
    words = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1].split()
    return f"{words[-4]} ({words[0]} of {words[2]})"


def measure(speech: Path, senko: str | None, scratch: Path) -> None:
    source, home = scratch / "in", scratch / "home"
    listed = prepare(speech, source)
    (counts := source / "counts.jsonl").write_text("".join(json.dumps(r) + "\n" for r in listed))
    command = sys.executable, "-m", "speechmill_cli", "transcribe", "--words", "-o"
    plain, _ = timed(*command, scratch / "plain", source, home=home)
    added, ours = timed(*command, scratch / "found", source, "--speakers", home=home)
    timed(*command, scratch / "given", "--manifest", counts, home=home)
    columns = {"speechmill": "found", "Given the count": "given"}
    if senko:
        peer, names = Path(__file__).parent / "peers/senko_peer.py", [r["source"] for r in listed]
        timed(senko, peer, scratch / "senko.json", *(source / name for name in names), home=home)
        told = json.loads((scratch / "senko.json").read_text())
        for name, turns in zip(names, told["turns"], strict=True):
            lay_on_words(turns, *(scratch / side / f"{name}.json" for side in ("plain", "senko")))
        columns["senko"] = "senko"
    print(f"| Set | {' | '.join(columns)} |\n|---{'|---' * len(columns)}|")
    for name in _SETS:
        cells = [score(speech, source / name, scratch / each / name) for each in columns.values()]
        print(f"| {name} | {' | '.join(cells)} |")
    print(
        f"\nSpeakers take {added:.0f} s, start-up included: {added / plain:.0%} of {plain:.0f} s."
    )
    if senko:
        theirs = told["cpu_seconds"]
        print(f"They use {ours:.0f} s of CPU: {ours / theirs:.2f} of senko's {theirs:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("speech", type=Path, metavar="SPEECH_SETS")
    parser.add_argument("--senko", metavar="PYTHON")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new one, for the outputs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(given.speech.resolve(), given.senko, (given.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()

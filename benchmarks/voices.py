"""Time Kokoro and Piper beside their own packages, and count the words that are misheard.

    python -m benchmarks.voices [TEXT_FILE] [--kokoro MODEL] [--kokoro-voice NAME] [--piper VOICE]

Each is timed from launch to exit, and writes one WAV file, which the default recogniser then
transcribes. Nothing else should be running.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jiwer
import soundfile
from transformers import WhisperTokenizer

from benchmarks.runs import finish, measured
from harness.data import BOOK
from speechmill.settings import Settings, model_name
from speechmill_models.checkpoints.checkpoint import ONNX_MODEL
from speechmill_models.families.kokoro import files as kokoro
from speechmill_models.families.piper import files as piper
from speechmill_worker.catalog.catalog import Catalog


def timed(module: str, *arguments: object, home: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
    started = time.monotonic()
    process = subprocess.Popen(
        [*measured(home), sys.executable, "-m", module, *map(str, arguments)],
        env=environment
        | {"SPEECHMILL_HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[1])},
        cwd=home,
        stdout=sys.stderr,
    )
    peak_bytes = finish(process, home)
    return time.monotonic() - started, peak_bytes / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("text", nargs="?", type=Path, default=BOOK)
    parser.add_argument("--kokoro", default="kokoro")
    parser.add_argument("--kokoro-voice", default="af_heart")
    parser.add_argument("--piper", default=piper.DEFAULT)
    args = parser.parse_args()
    catalog, text = Catalog(Settings(), print), args.text.read_text()
    found, piper_model = (
        catalog.kokoro(model_name(args.kokoro)),
        catalog.piper_voice(args.piper).model,
    )
    voice = kokoro.find_voice(found, args.kokoro_voice)
    ours = "speechmill_cli", "synthesize", "a.txt", "-o", ".", "--model"
    commands = {  # each peer, and then speechmill with the same model
        "`kokoro-onnx`": (
            "benchmarks.peers.kokoro_onnx_peer",
            *(found.folder / ONNX_MODEL, voice, "a.txt", "a.txt.wav"),
        ),
        "speechmill, Kokoro": (*ours, found.folder, "--voice", voice),
        "`piper`": ("piper", "-m", piper_model, "-i", "a.txt", "-f", "a.txt.wav"),
        "speechmill, Piper": (*ours, piper_model),
    }
    normalize = WhisperTokenizer.from_pretrained("openai/whisper-tiny").normalize
    written, peer_seconds = normalize(text), 0.0
    print("| System | Words a second | Ratio | Times real time | Peak memory | Word errors |")
    print("|---|---|---|---|---|---|")
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            home = Path(scratch)
            # piper takes each line for an utterance, so all get a paragraph on each.
            lines = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
            (home / "a.txt").write_text("\n\n".join(lines))
            seconds, peak = timed(*command, home=home)
            audio_seconds = soundfile.info(home / "a.txt.wav").duration
            timed("speechmill_cli", "transcribe", "a.txt.wav", "-o", "heard", home=home)
            heard = json.loads((home / "heard/a.txt.wav.json").read_bytes())["text"]
        peer_seconds = peer_seconds if name.startswith("speechmill") else seconds
        print(
            f"| {name} | {len(text.split()) / seconds:.1f} | {peer_seconds / seconds:.2f} "
            f"| {audio_seconds / seconds:.1f} | {peak:.2f} GB "
            f"| {jiwer.wer(written, normalize(heard)):.2%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

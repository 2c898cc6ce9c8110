"""Run speechmill and faster-whisper on the same sets and cores, and print one table.

    python benchmarks/compare.py SET... [--model M] [--every N]

A set is a folder with a manifest.jsonl of `path`, `text`, `duration` and `language`. Both sides
start from the files on disk. Nothing else should be running. Linux only.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path
from sets import Recording, read_set, word_error_rate

from speechmill_models import sources


@dataclass(frozen=True)
class Run:
    texts: list[str]
    work_seconds: float
    startup_seconds: float
    peak_bytes: int


def run_speechmill(recordings: list[Recording], flags: list[str], scratch: Path) -> Run:
    """Time the real command. Start-up ends when it says that the model is ready."""
    source, output, home = scratch / "in", scratch / "out", scratch / "home"
    for recording in recordings:
        (source / recording.name).parent.mkdir(parents=True, exist_ok=True)
        (source / recording.name).symlink_to(recording.path)
    command = [sys.executable, "-m", "speechmill_cli", "transcribe", str(source), "-o", str(output)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
    started = ready = time.monotonic()
    process = subprocess.Popen(
        [*command, "--device", "cpu", *flags],
        env=environment | {"SPEECHMILL_HOME": str(home)},
        cwd=scratch,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.stdout is not None
    for line in process.stdout:
        print(line, end="", file=sys.stderr)
        if line.startswith("Ready in"):
            ready = time.monotonic()
    peak_bytes = _finish(process)
    ended = time.monotonic()
    transcripts = [json.loads((output / f"{r.name}.json").read_bytes()) for r in recordings]
    return Run([t["text"] for t in transcripts], ended - ready, ready - started, peak_bytes)


def run_peer(recordings: list[Recording], model: Path, flags: list[str], scratch: Path) -> Run:
    files, result = scratch / "files.json", scratch / "peer.json"
    files.write_text(json.dumps([str(recording.path) for recording in recordings]))
    script = Path(__file__).with_name("peer.py")
    started = time.monotonic()
    peak_bytes = _finish(subprocess.Popen([sys.executable, script, model, files, result, *flags]))
    total = time.monotonic() - started
    answer = json.loads(result.read_text())
    return Run(answer["texts"], answer["seconds"], total - answer["seconds"], peak_bytes)


def convert_for_peer(name: str) -> Path:
    """The same weights in CTranslate2's format, converted once."""
    source = sources.find(name)
    folder = user_cache_path("speechmill-benchmarks") / source.revision
    if not (folder / "preprocessor_config.json").exists():
        converter = [sys.executable, "-m", "ctranslate2.converters.transformers", "--force"]
        options = ["--model", str(source.folder), "--output_dir", str(folder)]
        copied = ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
        subprocess.run([*converter, *options, "--quantization", "int8", *copied], check=True)
    return folder


def _finish(process: subprocess.Popen) -> int:
    """Wait for success, and return the process's peak resident memory."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--every", type=int, default=1, help="take every n-th recording")
    parser.add_argument("--flags", default="", help="more flags for speechmill")
    args = parser.parse_args()

    peer_model = convert_for_peer(args.model)
    model = sources.find(args.model).name
    print("| Set | System | Times real time | Ratio | WER | Start-up | Peak memory |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for folder in args.sets:
        recordings = read_set(folder, args.every)
        # Told the language, the peer encodes each file once instead of twice.
        languages = {recording.language for recording in recordings}
        told = ["--language", *languages] if len(languages) == 1 else []
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--model", model, *told, *shlex.split(args.flags)]
            ours = run_speechmill(recordings, flags, Path(scratch))
            peer = run_peer(recordings, peer_model, told, Path(scratch))
        audio_seconds = sum(recording.duration for recording in recordings)
        for system, run in (("speechmill", ours), ("faster-whisper", peer)):
            print(
                f"| {folder.name} | {system} | {audio_seconds / run.work_seconds:.1f} "
                f"| {peer.work_seconds / run.work_seconds:.1f} "
                f"| {word_error_rate(recordings, run.texts):.2f}% "
                f"| {run.startup_seconds:.1f} s | {run.peak_bytes / 1e9:.2f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main()

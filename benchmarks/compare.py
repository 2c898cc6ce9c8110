"""Run speechmill and its peers on the same sets and cores, and print one table.

    python -m benchmarks.compare SET... [--model M] [--every N] [--peers NAME...]

A set is a folder with a manifest.jsonl of `path`, `text`, `duration` and `language`. All start
from the files on disk. Nothing else should be running. Linux only.
"""

import os
import shlex
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import PARAKEET_PEERS, PEERS, WHISPER_PEERS, Peer
from benchmarks.runs import run_speechmill
from benchmarks.sets import Recording, files_of, parser_of_sets, read_set, word_error_rate
from harness.media import decode, encode
from speechmill_models.checkpoints import sources
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_worker.catalog.auto import PARAKEET

_TRIAL_SAMPLES = 29 * 16_000


def best_flags(
    peer: Peer, model: Checkpoint, recordings: list[Recording], told: list[str], scratch: Path
) -> list[str]:
    """Try each of the peer's settings on the opening of a recording, once for each core."""
    if len(peer.settings) == 1:
        return peer.settings[0]
    typical = sorted(recordings, key=lambda recording: recording.duration)[len(recordings) // 2]
    encode(scratch / "trial.wav", decode(typical.path)[0][:_TRIAL_SAMPLES])
    trial = [replace(typical, path=scratch / "trial.wav")] * len(os.sched_getaffinity(0))
    seconds = [peer.run(model, trial, told + each, scratch).work_seconds for each in peer.settings]
    print(*zip(seconds, peer.settings, strict=True), sep="\n", file=sys.stderr)
    return peer.settings[seconds.index(min(seconds))]


def main() -> None:
    parser = parser_of_sets(__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="by default, those for the model")
    parser.add_argument("--flags", default="", help="more flags for speechmill")
    parser.set_defaults(model="auto")
    args = parser.parse_args()

    is_parakeet = args.model in ("auto", PARAKEET)
    model, chosen = sources.find(PARAKEET if is_parakeet else args.model), {}
    peers = (PARAKEET_PEERS if is_parakeet else WHISPER_PEERS) if args.peers is None else args.peers
    print("| Set | System | Times real time | Our lead | WER | Start-up | Peak memory |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for folder in args.sets:
        recordings = read_set(folder, args.every)
        # Told the language, Whisper's peers encode each file once instead of twice.
        languages = {recording.language for recording in recordings}
        told = ["--language", *languages] if len(languages) == 1 and not is_parakeet else []
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--model", args.model, *told, *shlex.split(args.flags)]
            runs = {"speechmill": run_speechmill(files_of(recordings), flags, Path(scratch))}
            for name in peers:
                if name not in chosen:
                    chosen[name] = best_flags(PEERS[name], model, recordings, told, Path(scratch))
                runs[name] = PEERS[name].run(model, recordings, told + chosen[name], Path(scratch))
        audio_seconds = sum(recording.duration for recording in recordings)
        for system, run in runs.items():
            print(
                f"| {folder.name} | {system} | {audio_seconds / run.work_seconds:.1f} "
                f"| {run.work_seconds / runs['speechmill'].work_seconds:.2f} "
                f"| {word_error_rate(recordings, run.texts):.2f}% "
                f"| {run.startup_seconds:.1f} s | {run.peak_bytes / 1e9:.2f} GB |",
                flush=True,
            )


if __name__ == "__main__":
    main()

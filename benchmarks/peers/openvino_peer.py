"""OpenVINO GenAI over a list of files, in its own environment. Run by compare.py."""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

import av
import numpy as np
import openvino_genai

_RATE = 16_000


def decode(path: str) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", _RATE)
    with av.open(path) as container:
        frames = [new for frame in container.decode(audio=0) for new in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames + resampler.resample(None)])


def duration(path: str) -> int:
    with av.open(path) as container:
        return container.duration or 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder in OpenVINO's format")
    parser.add_argument("files", type=Path, help="a JSON list of paths")
    parser.add_argument("result", type=Path)
    parser.add_argument("--language")
    parser.add_argument("--per-core", action="store_true", help="a pipeline for each core")
    parser.add_argument("--property", action="append", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    count = cores if args.per_core else 1
    properties = dict(pair.split("=") for pair in args.property)
    properties |= {"INFERENCE_NUM_THREADS": cores // count, "ENABLE_CPU_PINNING": count == 1}
    told = {"language": f"<|{args.language}|>"} if args.language else {}
    idle = SimpleQueue()
    for _ in range(count):
        pipeline = openvino_genai.WhisperPipeline(args.model, "CPU", **properties)
        pipeline.generate(np.zeros(_RATE, np.float32), **told)
        idle.put(pipeline)

    def transcribe(path: str) -> str:
        pipeline = idle.get()
        text = pipeline.generate(decode(path), task="transcribe", **told).texts[0]
        idle.put(pipeline)
        return text

    paths, started = json.loads(args.files.read_text()), time.monotonic()
    with ThreadPoolExecutor(count) as pool:  # the longest first, so that all end together
        futures = {p: pool.submit(transcribe, p) for p in sorted(paths, key=duration, reverse=True)}
    texts = [futures[path].result() for path in paths]
    args.result.write_text(json.dumps({"texts": texts, "seconds": time.monotonic() - started}))


if __name__ == "__main__":
    main()

"""faster-whisper over a list of files, in a process of its own. Run by compare.py."""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder in CTranslate2's format")
    parser.add_argument("files", type=Path, help="a JSON list of paths")
    parser.add_argument("result", type=Path)
    parser.add_argument("--language")
    args = parser.parse_args()

    threads = len(os.sched_getaffinity(0))
    model = WhisperModel(args.model, device="cpu", compute_type="int8", cpu_threads=threads)
    pipeline = BatchedInferencePipeline(model)
    list(model.transcribe(np.zeros(16_000, np.float32), language="en", temperature=0)[0])

    started = time.monotonic()
    texts = []
    for path in json.loads(args.files.read_text()):
        segments, _ = pipeline.transcribe(path, language=args.language, beam_size=1, batch_size=16)
        texts.append("".join(segment.text for segment in segments))
    args.result.write_text(json.dumps({"texts": texts, "seconds": time.monotonic() - started}))


if __name__ == "__main__":
    main()

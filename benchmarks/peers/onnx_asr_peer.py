"""onnx-asr with Parakeet over a list of files, in a process of its own. Run by compare.py."""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import av
import numpy as np
import onnx_asr
import onnxruntime

_RATE, _WINDOW_SECONDS = 16_000, 30


def decode(path: str) -> np.ndarray:
    resampler = av.AudioResampler("flt", "mono", _RATE)
    with av.open(path) as container:
        frames = [*container.decode(audio=0), None]
    return np.concatenate([part.to_ndarray()[0] for f in frames for part in resampler.resample(f)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder from onnx_asr_export.py")
    parser.add_argument("files", type=Path, help="a JSON list of paths")
    parser.add_argument("result", type=Path)
    parser.add_argument("--language", help="which Parakeet cannot be told")
    parser.add_argument("--per-core", action="store_true", help="a file on each core at once")
    args = parser.parse_args()

    onnxruntime.disable_telemetry_events()
    num_cores, options = len(os.sched_getaffinity(0)), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if args.per_core else num_cores
    how = {"sess_options": options, "providers": ["CPUExecutionProvider"]}
    model = onnx_asr.load_model("nemo-conformer-tdt", args.model, quantization="int8", **how)
    if not (silero := args.model / "silero/silero_vad.onnx").exists():
        silero.parent.mkdir(exist_ok=True)
        silero.symlink_to(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx"))
    # Long windows with margins give its fewest errors.
    cutting = model.with_vad(
        onnx_asr.load_vad("silero", silero.parent, **how),
        batch_size=1,
        max_speech_duration_s=_WINDOW_SECONDS,
        min_silence_duration_ms=1000,
        speech_pad_ms=300,
    )
    model.recognize(np.zeros(_RATE, np.float32))

    def transcribe(path: str) -> str:
        if len(audio := decode(path)) <= _WINDOW_SECONDS * _RATE:
            return model.recognize(audio)
        return " ".join(segment.text for segment in cutting.recognize(audio))

    started = time.monotonic()
    with ThreadPoolExecutor(num_cores if args.per_core else 1) as pool:
        texts = list(pool.map(transcribe, json.loads(args.files.read_text())))
    args.result.write_text(json.dumps({"texts": texts, "seconds": time.monotonic() - started}))


if __name__ == "__main__":
    main()

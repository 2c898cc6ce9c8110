"""Speak a text with the kokoro-onnx package, as its examples do: MODEL VOICE.bin TEXT OUT.wav"""

import sys
from pathlib import Path

import numpy as np
import soundfile
from kokoro_onnx import Kokoro

if __name__ == "__main__":
    model, voice, text, output = sys.argv[1:]
    np.savez(voices := f"{output}.npz", own=np.fromfile(voice, np.float32).reshape(-1, 1, 256))
    soundfile.write(output, *Kokoro(model, voices).create(Path(text).read_text(), "own"))

"""Silero's network with each convolution as one product over all frames, which is 3 times faster.

onnxruntime does a convolution one frame at a time, and these span only four steps.
"""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

GRAPH_FILE = Path(__file__).with_suffix(".onnx")  # from tests/worker/audio/silero_graph.py
# The package is not imported, because that sets torch to one thread for the whole process.
PUBLISHED = Path(str(distribution("silero-vad").locate_file("silero_vad/data")))
NUM_STEPS, STEP_SAMPLES, FFT_SIZE, STATE_SIZE = 4, 128, 256, 128
_STRIDES = (1, 2, 2, 1)
_GATES = [0, 3, 1, 2]  # torch's, in ONNX's order


def weights() -> dict[str, NDArray[np.float32]]:
    """The graph takes them as inputs."""
    stored = load_file(PUBLISHED / "silero_vad_16k.safetensors")

    def gates(name: str) -> NDArray[np.float32]:
        return np.concatenate([np.split(stored[f"lstm_cell.{name}"], 4)[n] for n in _GATES])[None]

    cosines, sines = np.split(stored["stft_conv.weight"][:, 0].T, 2, axis=1)
    made = {"cosines": cosines, "sines": sines, "w": gates("weight_ih"), "r": gates("weight_hh")}
    made["b"] = np.hstack([gates("bias_ih"), gates("bias_hh")])
    made |= {"weight5": stored["final_conv.weight"][0], "bias5": stored["final_conv.bias"]}
    num_steps = NUM_STEPS
    for number, stride in enumerate(_STRIDES):
        made[f"weight{number}"] = _unrolled(stored[f"conv{number + 1}.weight"], num_steps, stride)
        num_steps = -(-num_steps // stride)
        made[f"bias{number}"] = np.tile(stored[f"conv{number + 1}.bias"], num_steps)
    return {name: np.ascontiguousarray(array) for name, array in made.items()}


def _unrolled(weight: NDArray[np.float32], num_steps: int, stride: int) -> NDArray[np.float32]:
    """[outputs, inputs, 3 taps], padded by one -> [steps * inputs, output steps * outputs]"""
    centres = range(0, num_steps, stride)
    matrix = np.zeros((num_steps + 2, weight.shape[1], len(centres), len(weight)), np.float32)
    for number, centre in enumerate(centres):
        matrix[centre : centre + 3, :, number] = weight.T
    return matrix[1:-1].reshape(num_steps * weight.shape[1], -1)

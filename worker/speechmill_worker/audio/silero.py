"""Silero's network with each convolution as one product over all frames, which is 3 times faster.

onnxruntime does a convolution one frame at a time, and these span only four steps.
"""

from importlib.metadata import distribution

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

# The package is not imported, because that sets torch to one thread for the whole process.
PUBLISHED_FILE = str(
    distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
)
NUM_STEPS, STEP_SAMPLES, FFT_SIZE, STATE_SIZE = 4, 128, 256, 128
_STRIDES = (1, 2, 2, 1)
_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
vad (float[N, 4, 256] steps, float[1, 1, 128] h, float[1, 1, 128] c)
=> (float[N, 1, 1, 1] speech, float[1, 1, 128] next_h, float[1, 1, 128] next_c)
<int64[1] one = {1}> {
    real = MatMul(steps, cosines)
    imaginary = MatMul(steps, sines)
    real2 = Mul(real, real)
    imaginary2 = Mul(imaginary, imaginary)
    power = Add(real2, imaginary2)
    spectrum = Sqrt(power)
    x0 = Flatten(spectrum)
    y0 = Gemm(x0, weight0, bias0)
    x1 = Relu(y0)
    y1 = Gemm(x1, weight1, bias1)
    x2 = Relu(y1)
    y2 = Gemm(x2, weight2, bias2)
    x3 = Relu(y2)
    y3 = Gemm(x3, weight3, bias3)
    x4 = Relu(y3)
    sequence = Unsqueeze(x4, one)
    states, next_h, next_c = LSTM <hidden_size = 128> (sequence, w, r, b, "", h, c)
    x5 = Relu(states)
    y5 = MatMul(x5, weight5)
    logit = Add(y5, bias5)
    speech = Sigmoid(logit)
}
"""


def network() -> bytes:
    published = onnx.load(PUBLISHED_FILE).graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in published.initializer}
    [basis], *convolutions, lstm, last = (
        [stored[name] for name in node.input if name in stored]
        for node in published.node
        if node.op_type in ("Conv", "LSTM")
    )
    weights = dict(zip(("cosines", "sines"), np.split(basis[:, 0].T, 2, axis=1), strict=True))
    weights |= dict(zip("wrb", lstm, strict=True)) | {"weight5": last[0][0], "bias5": last[1]}
    num_steps = NUM_STEPS
    for number, ((weight, bias), stride) in enumerate(zip(convolutions, _STRIDES, strict=True)):
        weights[f"weight{number}"] = _unrolled(weight, num_steps, stride)
        num_steps = -(-num_steps // stride)
        weights[f"bias{number}"] = np.tile(bias, num_steps)
    model = onnx.parser.parse_model(_GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
    return bytes(model.SerializeToString())


def _unrolled(weight: NDArray[np.float32], num_steps: int, stride: int) -> NDArray[np.float32]:
    """[outputs, inputs, 3 taps], padded by one -> [steps * inputs, output steps * outputs]"""
    centres = range(0, num_steps, stride)
    matrix = np.zeros((num_steps + 2, weight.shape[1], len(centres), len(weight)), np.float32)
    for number, centre in enumerate(centres):
        matrix[centre : centre + 3, :, number] = weight.T
    return matrix[1:-1].reshape(num_steps * weight.shape[1], -1)

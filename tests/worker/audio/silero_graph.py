"""The source of the speech detector's graph, which is built ahead because onnx is slow to import.

python -m tests.worker.audio.silero_graph
"""

import onnx

from speechmill_worker.audio.speech.silero import GRAPH_FILE

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
vad (float[N, 4, 256] steps, float[1, 1, 128] h, float[1, 1, 128] c,
    float[256, 129] cosines, float[256, 129] sines,
    float[516, 512] weight0, float[512] bias0, float[512, 128] weight1, float[128] bias1,
    float[128, 64] weight2, float[64] bias2, float[64, 128] weight3, float[128] bias3,
    float[1, 512, 128] w, float[1, 512, 128] r, float[1, 1024] b,
    float[128, 1] weight5, float[1] bias5)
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


if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(GRAPH), GRAPH_FILE)

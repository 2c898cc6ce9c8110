"""Export Parakeet from transformers in the form that onnx-asr reads, and quantise it.

    python onnx_asr_export.py CHECKPOINT_FOLDER OUT_FOLDER

Each pointwise convolution becomes a MatMul, and each channel gets its own scale. With ONNX
Runtime's stock settings the peer would be both slower and less accurate.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoModelForTDT


class Pointwise(nn.Module):
    def __init__(self, convolution):
        super().__init__()
        self.weight = nn.Parameter(convolution.weight[:, :, 0].T.contiguous())

    def forward(self, x):
        return (x.transpose(1, 2) @ self.weight).transpose(1, 2)


class Encoder(nn.Module):
    """For one window at a time, so that nothing is spent on masks."""

    def __init__(self, model):
        super().__init__()
        self.encoder, self.project = model.encoder, model.encoder_projector
        for layer in self.encoder.layers:
            for name in ("pointwise_conv1", "pointwise_conv2"):
                setattr(layer.conv, name, Pointwise(getattr(layer.conv, name)))

    def forward(self, features, length):
        x = self.encoder(features.transpose(1, 2)).last_hidden_state
        return self.project(x).transpose(1, 2), (length + 7) // 8


class Decoder(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.decoder, self.head = model.decoder, model.joint.head

    def forward(self, frame, targets, length, hidden, cell):
        x, (hidden, cell) = self.decoder.lstm(self.decoder.embedding(targets), (hidden, cell))
        logits = self.head((frame.transpose(1, 2) + self.decoder.decoder_projector(x)).relu())
        return logits[:, None], length + 0, hidden, cell


def export(module, inputs, outputs, axes, file):
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch) / "model.onnx"
        names = {"input_names": list(inputs), "output_names": outputs, "dynamic_axes": axes}
        torch.onnx.export(module.eval(), (*inputs.values(),), str(whole), dynamo=False, **names)
        quantize_dynamic(
            whole, file, ["MatMul", "LSTM"], per_channel=True, weight_type=QuantType.QInt8,
            reduce_range="vnni" not in Path("/proc/cpuinfo").read_text(),  # or its sums saturate
        )  # fmt: skip


def main():
    source, folder = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    model = AutoModelForTDT.from_pretrained(source, attn_implementation="eager")
    width, one = model.config.decoder_hidden_size, torch.ones(1, dtype=torch.int32)
    export(
        Encoder(model),
        {"audio_signal": torch.randn(1, 128, 400), "length": torch.tensor([400])},
        ["outputs", "encoded_lengths"],
        {"audio_signal": {2: "time"}, "outputs": {2: "frames"}},
        folder / "encoder-model.int8.onnx",
    )
    states = {f"input_states_{n}": torch.zeros(2, 1, width) for n in (1, 2)}
    step = {"encoder_outputs": torch.zeros(1, width, 1), "targets": one[None], "target_length": one}
    export(
        Decoder(model),
        step | states,
        ["outputs", "prednet_lengths", "output_states_1", "output_states_2"],
        {},
        folder / "decoder_joint-model.int8.onnx",
    )
    tokens = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    lines = [f"{token.replace('<blank>', '<blk>')} {n}\n" for token, n in tokens.items()]
    (folder / "vocab.txt").write_text("".join(lines), encoding="utf-8")
    config = {"model_type": "nemo-conformer-tdt", "features_size": 128, "subsampling_factor": 8}
    (folder / "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main()

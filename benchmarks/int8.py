"""What int8 does to a real language model's predictions.

    python -m benchmarks.int8 SET [--model NAME]

The model reads the set's reference text. Its linear layers and its head are replaced by ours.
"""

import argparse
from pathlib import Path

import torch
import transformers

from benchmarks.sets import read_set
from speechmill_models.kernels.choice import choose_kernels

_NUM_TOKENS, _ROW_TOKENS = 2048, 256


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("set", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    given = parser.parse_args()
    text = ". ".join(recording.text.capitalize() for recording in read_set(given.set))
    tokens = transformers.AutoTokenizer.from_pretrained(given.model).encode(text)
    rows = torch.tensor(tokens[:_NUM_TOKENS]).view(-1, _ROW_TOKENS)
    model = transformers.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    wanted, kernels = model(rows).logits.log_softmax(-1), choose_kernels("cpu", "int8")
    for module in model.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = kernels.linear(module.weight.detach(), module.bias)
    got = model(rows).logits.log_softmax(-1)
    same = (got.argmax(-1) == wanted.argmax(-1)).float().mean()
    divergence = (wanted.exp() * (wanted - got)).sum(-1).mean()
    print(f"Same likeliest token: {same:.1%}. Mean KL divergence: {divergence:.4f}.")


if __name__ == "__main__":
    main()

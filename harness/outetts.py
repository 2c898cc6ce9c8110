"""An OuteTTS 0.2 checkpoint with random weights, the same on every machine, and a speaker."""

import json
import math
from pathlib import Path

import numpy as np

CONFIG = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
    "vocab_size": 5504,
}
CODEC = {"depth": 16, "width": 64, "hidden": 96}
MERGES = ["t h", "th e", "i n", "e r", "a n", "o n", "l l", "o r", "e n", "a t"]
_NAMES = "text_start text_end audio_start audio_end code_start code_end text_sep"


def markers(first):
    """In the published order, in which 19 of Qwen's own follow the first three."""
    names = ["endoftext", "im_start", "im_end", *(f"unused_{n}" for n in range(19))]
    names += [*_NAMES.split(), *range(4100), *(f"t_{n / 100:.2f}" for n in range(1001))]
    return {f"<|{name}|>": token for token, name in enumerate(names, first)}


MARKERS = markers(256 + len(MERGES))


def profile(text="The ferry leaves at noon.", codes_per_word=9, seed=0):
    random = np.random.RandomState(seed)
    words = [
        {
            "word": word,
            "duration": round(codes_per_word / 75, 2),
            "codes": random.randint(4096, size=codes_per_word).tolist(),
        }
        for word in text.lower().rstrip(".").split()
    ]
    return json.dumps({"text": text, "words": words, "language": "en"}).encode()


def language_shapes(config):
    width, hidden = config["hidden_size"], config["intermediate_size"]
    shared = width // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {f"{part}_layernorm.weight": (width,) for part in ("input", "post_attention")}
    for part, size in {"q": width, "k": shared, "v": shared}.items():
        layer |= _affine(f"self_attn.{part}_proj", size, width)
    layer |= {f"mlp.{part}_proj.weight": (hidden, width) for part in ("gate", "up")}
    layer |= {"self_attn.o_proj.weight": (width, width), "mlp.down_proj.weight": (width, hidden)}
    numbers = range(config["num_hidden_layers"])
    return {
        "model.embed_tokens.weight": (config["vocab_size"], width),
        "model.norm.weight": (width,),
    } | {f"model.layers.{n}.{name}": shape for n in numbers for name, shape in layer.items()}


def codec_shapes(depth, width, hidden):
    shapes = _affine("embed", width, depth, 7) | _affine("final_layer_norm", width)
    shapes |= _affine("pos_net.2.norm", width) | _affine("pos_net.5", width)
    for part in ("q", "k", "v", "proj_out"):
        shapes |= _affine(f"pos_net.2.{part}", width, width, 1)
    for block, n in ((f"pos_net.{block}", n) for block in (0, 1, 3, 4) for n in (1, 2)):
        shapes |= _affine(f"{block}.norm{n}", width) | _affine(f"{block}.conv{n}", width, width, 3)
    blocks = [f"convnext.{n}." for n in range(12)]
    for block in blocks:
        shapes |= _affine(f"{block}dwconv", width, 1, 7) | {f"{block}gamma": (width,)}
        shapes |= _affine(f"{block}pwconv1", hidden, width)
        shapes |= _affine(f"{block}pwconv2", width, hidden)
    for block in ["", *blocks]:
        shapes |= {f"{block}norm.{part}.weight": (4, width) for part in ("scale", "shift")}
    rest = _affine("head.out", 1282, width)
    rest |= {"head.istft.window": (1280,), "codebook_weights": (4096, depth)}
    return {f"backbone.{name}": shape for name, shape in shapes.items()} | rest


def _affine(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _random(shapes):
    import torch

    random, tensors = np.random.RandomState(0), {}  # NumPy keeps this generator's stream for ever
    for name, shape in shapes.items():
        values = random.random_sample(shape).astype(np.float32) * 2 - 1
        if len(shape) > 1 and "norm" not in name:
            values *= math.sqrt(3 / math.prod(shape[1:]))
        elif name.endswith(("bias", "shift.weight", "gamma")):
            values *= 0.3
        else:
            values = 1 + 0.3 * values
        tensors[name] = torch.from_numpy(values)
    return tensors


def write_codec(folder, tensors):
    import torch

    (folder / "decoder").mkdir(exist_ok=True)
    content = {"model_state_dict": tensors, "codebook_weights": tensors.get("codebook_weights")}
    torch.save(content, folder / "decoder/decoder_model.pt")


def build(folder, config=CONFIG, codec=CODEC, eagerness=9.0, dtype="float32"):
    """`eagerness` favours the end of a word. By default, most words have a code or two."""
    import torch
    from safetensors.torch import save_file
    from tokenizers.pre_tokenizers import ByteLevel

    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    pieces = sorted(ByteLevel.alphabet()) + [merge.replace(" ", "") for merge in MERGES]
    files = {
        "config.json": config | {"eos_token_id": MARKERS["<|im_end|>"]},
        "vocab.json": {piece: token for token, piece in enumerate(pieces)},
        "added_tokens.json": MARKERS,
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]))

    tensors = _random(language_shapes(config))
    # No layer writes to channel 0, so there the tied head sees a constant: a bias for each token.
    for name, tensor in tensors.items():
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            tensor[0] = 0
    tensors["model.embed_tokens.weight"][:, 0] = 1
    tensors["model.embed_tokens.weight"][MARKERS["<|code_end|>"], 0] += eagerness
    tensors["model.norm.weight"] *= 2
    stored = {name: tensor.to(getattr(torch, dtype)) for name, tensor in tensors.items()}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})

    tensors = _random(codec_shapes(**codec))
    tensors["head.istft.window"] = torch.hann_window(1280)
    tensors["head.out.bias"][20] = 4.5  # a tone, which at times is louder than the codec allows
    write_codec(folder, tensors)
    return folder

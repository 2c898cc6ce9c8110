"""Write a complete Qwen3-TTS checkpoint with random weights, the same ones every time."""

import json
import math
import zlib
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

from harness.qwen3_tts_shapes import codec_shapes, model_shapes

MARKERS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tts_pad>", "<tts_bos>", "<tts_eos>"]
CONTROLS = ["pad_id", "bos_id", "eos_token_id", "think_id", "nothink_id"]
CONTROLS += ["think_bos_id", "think_eos_id"]
LANGUAGES = ["chinese", "english", "german", "italian", "portuguese", "spanish", "japanese"]
LANGUAGES += ["korean", "french", "russian", "sichuan_dialect"]
VOICES = {"serena": False, "vivian": False, "ryan": False, "eric": "sichuan_dialect"}
QUICKLY, NEVER = 2.5, -40.0  # how far the talker leans towards its end code


def layers(count, width, hidden, heads, shared_heads, head_dim):
    return {
        "num_hidden_layers": count,
        "hidden_size": width,
        "intermediate_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": shared_heads,
        "head_dim": head_dim,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10_000,
    }


@dataclass(frozen=True)
class Size:
    name: str
    talker: dict
    predictor: dict
    codec: dict


_CODEC = layers(2, 16, 32, 2, 2, 16) | {"sliding_window": 30, "num_quantizers": 4}
_CODEC |= {"codebook_size": 64, "codebook_dim": 16, "latent_dim": 24, "decoder_dim": 32}
_TALKER = layers(2, 64, 128, 4, 2, 32) | {"text_hidden_size": 32}
# As in the published models, only the larger has a predictor narrower than its talker.
LARGER = Size("1b7", _TALKER, layers(2, 32, 64, 2, 1, 32), _CODEC)
SMALLER = Size("0b6", _TALKER, layers(1, 64, 64, 4, 2, 32), _CODEC)
PUBLISHED = Size(  # but for the table of text tokens, which is only looked up
    "0b6",
    layers(28, 1024, 3072, 16, 8, 128) | {"text_hidden_size": 2048},
    layers(5, 1024, 3072, 16, 8, 128),
    layers(8, 512, 1024, 16, 16, 64)
    | {"sliding_window": 72, "num_quantizers": 16, "codebook_size": 2048}
    | {"codebook_dim": 512, "latent_dim": 1024, "decoder_dim": 1536},
)


def build(folder, kind="custom_voice", size=LARGER, ending=QUICKLY):
    """With the default `ending`, a piece lasts a few frames of 80 ms, whatever its text."""
    (codec_folder := folder / "speech_tokenizer").mkdir(parents=True, exist_ok=True)
    config, codec = model_config(kind, size, write_tokenizer(folder)), codec_config(size)
    write_json(folder / "config.json", config)
    write_json(codec_folder / "config.json", codec)
    defaults = {"do_sample": True, "temperature": 0.9, "top_k": 50, "repetition_penalty": 1.05}
    write_json(folder / "generation_config.json", defaults)

    tensors = {n: random(n, shape).bfloat16() for n, shape in model_shapes(config).items()}
    # The head has no bias, so one channel is held high in every input, and only the end reads it.
    width = size.talker["hidden_size"]
    tensors["talker.text_projection.linear_fc2.bias"][0] = 1.5 * math.sqrt(width)
    head = tensors["talker.codec_head.weight"]
    head[:, 0] = 0
    head[config["talker_config"]["codec_eos_token_id"], 0] = 3 * ending / math.sqrt(width)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    tensors = {name: random(name, shape) for name, shape in codec_shapes(codec).items()}
    tensors["decoder.decoder.6.conv.weight"] *= 0.05  # so that few samples are clipped
    tensors["encoder.downsample.conv.weight"] = torch.zeros(2, 2, 4)
    save_file(tensors, codec_folder / "model.safetensors", {"format": "pt"})
    return folder


def random(name, shape):
    # NumPy promises never to change the stream of RandomState.
    draws = np.random.RandomState(zlib.crc32(name.encode())).bytes(2 * math.prod(shape))
    values = torch.from_numpy(np.frombuffer(draws, "<i2").astype(np.float32)).view(shape)
    values *= math.sqrt(3) / 2**15  # to a variance of 1
    if name.endswith(("bias", "alpha", "beta")):
        return 0.1 * values
    if len(shape) == 1:
        return 1 + 0.2 * values
    if "embedding" in name:
        return values
    gain = 0.3 if ".conv2.conv" in name else 1  # or a dozen residual units would magnify rounding
    return values.mul_(gain / math.sqrt(math.prod(shape[1:])))


def write_json(path, content):
    path.write_text(json.dumps(content))


def write_tokenizer(folder):
    """Bytes, and the two roles: the makers take those for one token each. Gives the markers."""
    merges = [(word[:i], word[i]) for word in ("assistant", "user") for i in range(1, len(word))]
    tokens = [*sorted(ByteLevel.alphabet()), *map("".join, merges)]
    write_json(folder / "vocab.json", {token: id_ for id_, token in enumerate(tokens)})
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, merges), ""]))
    markers = dict(enumerate(MARKERS, len(tokens)))
    added = {id_: {"content": text, "special": True} for id_, text in markers.items()}
    write_json(folder / "tokenizer_config.json", {"added_tokens_decoder": added})
    return list(markers)


def model_config(kind, size, markers):
    num_codes, groups = (
        size.codec["codebook_size"],
        {"num_code_groups": size.codec["num_quantizers"]},
    )
    voices = VOICES if kind == "custom_voice" else {}
    half = size.talker["head_dim"] // 2
    sections = [half // 2, half // 4, half // 4]
    talker = {
        **size.talker,
        **groups,
        **{f"codec_{name}": id_ for id_, name in enumerate(CONTROLS, num_codes + 100)},
        "vocab_size": num_codes + 1024,
        "text_vocab_size": markers[-1] + 1,
        "rope_scaling": {"interleaved": True, "mrope_section": sections, "rope_type": "default"},
        "codec_language_id": {name: id_ for id_, name in enumerate(LANGUAGES, num_codes + 2)},
        "spk_id": {name: id_ for id_, name in enumerate(voices, num_codes + 900)},
        "spk_is_dialect": voices,
        "code_predictor_config": size.predictor | groups | {"vocab_size": num_codes},
    }
    names = ["im_start", "im_end", "tts_pad", "tts_bos", "tts_eos"]
    encoder = {"enc_dim": talker["hidden_size"], "enc_channels": [16, 16, 16, 16, 48]}
    return {
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_type": kind,
        "tts_model_size": size.name,
        **{f"{name}_token_id": id_ for name, id_ in zip(names, markers[1:], strict=True)},
        "talker_config": talker,
        "speaker_encoder_config": encoder | {"enc_attention_channels": 8, "enc_se_channels": 4},
    }


def codec_config(size):
    rates = {"upsampling_ratios": [2, 2], "upsample_rates": [8, 5, 4, 3]}
    return {
        "model_type": "qwen3_tts_tokenizer_12hz",
        "output_sample_rate": 24_000,
        "decode_upsample_rate": 1920,
        "decoder_config": size.codec | rates,
    }

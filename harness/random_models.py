"""Checkpoints of Parakeet and Whisper with random weights, and tokenizers that are made up."""

from itertools import islice, product
from string import ascii_lowercase

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    ParakeetForTDT,
    ParakeetTDTConfig,
    WhisperConfig,
    WhisperForConditionalGeneration,
)

from speechmill.transcript.languages import NAMES

_SPACE = "\u2581"
SMALL_PARAKEET = {
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "subsampling_conv_channels": 12,
}
TINY = {"width": 384, "heads": 6, "layers": (4, 4), "bins": 80}
TURBO = {"width": 1280, "heads": 20, "layers": (32, 4), "bins": 128}


def _words(count):
    every = (
        "".join(word) for size in range(1, 5) for word in product(ascii_lowercase, repeat=size)
    )
    return list(islice(every, count))


def parakeet(folder, vocab_size=8193, decoder_width=640, *, is_steady=False, **encoder):
    """At the published size by default. A steady one says "the" four times a second."""
    torch.manual_seed(0)
    plain = {"num_mel_bins": 128, "attention_bias": False, "convolution_bias": False}
    config = ParakeetTDTConfig(
        encoder_config=plain | {"scale_input": False} | encoder,
        vocab_size=vocab_size,
        blank_token_id=vocab_size - 1,
        decoder_hidden_size=decoder_width,
    )
    model = ParakeetForTDT(config).eval()
    letters = ["<unk>", _SPACE, f"{_SPACE}the", *ascii_lowercase]
    pieces = [*letters, *(_SPACE + word for word in _words(vocab_size - len(letters) - 1))]
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.ndim > 1:
                tensor.normal_(0, tensor[0].numel() ** -0.5)
            elif tensor.is_floating_point():
                tensor.normal_(float(name.endswith(("weight", "running_var"))), 0.1)
        model.decoder.embedding.weight.normal_()
        # Or one token would win every step.
        model.joint.head.weight -= model.joint.head.weight.mean(1, keepdim=True)
        model.decoder.decoder_projector.weight *= 8
        model.joint.head.bias[vocab_size - 1] = 1
        model.joint.head.bias[vocab_size] = -2  # transformers would stay on one frame for ever
        if is_steady:
            model.joint.head.bias[[2, vocab_size + 3]] = 50
    model.generation_config.decoder_start_token_id = vocab_size - 1
    model.generation_config.suppress_tokens = list(range(vocab_size, vocab_size + 5))
    model.save_pretrained(folder)
    pieces = [
        f"{piece}_" if n > 2 and piece == pieces[2] else piece for n, piece in enumerate(pieces)
    ]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer.add_special_tokens(["<unk>", "<blank>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def whisper(folder, width, heads, layers, bins):
    """It hears English in anything, and never chooses to stop."""
    torch.manual_seed(0)
    codes = ["en", *sorted(NAMES.keys() - {"en", "yue"})]
    tasks = "translate transcribe startoflm startofprev nospeech notimestamps"
    markers = [f"<|{name}|>" for name in ("endoftext", "startoftranscript", *codes, *tasks.split())]
    pieces = [*pre_tokenizers.ByteLevel.alphabet(), *(f"\u0120{word}" for word in _words(50_001))]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.add_special_tokens(markers)
    end, start, english = range(len(pieces), len(pieces) + 3)
    sizes = {"encoder_layers": layers[0], "decoder_layers": layers[1]}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_attention_heads": heads, f"{side}_ffn_dim": 4 * width}
    config = WhisperConfig(d_model=width, num_mel_bins=bins, decoder_start_token_id=start, **sizes)
    model = WhisperForConditionalGeneration(config).eval()
    with torch.no_grad():
        norm, tokens = model.model.decoder.layer_norm, model.model.decoder.embed_tokens.weight
        norm.weight[0], norm.bias[0], tokens[:, 0], tokens[english, 0] = 0, 1, 0, 30
    model.generation_config.suppress_tokens = list(range(end, config.vocab_size))
    model.generation_config.begin_suppress_tokens = []
    model.generation_config.alignment_heads = [[layers[1] - 1, head] for head in range(6)]
    model.generation_config._from_model_config = False
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model

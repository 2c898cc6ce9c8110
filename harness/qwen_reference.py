"""Small Qwen3-ASR models in transformers' classes, and how those are asked."""

import torch
import transformers

from harness.data import MINIATURE
from speechmill_models.recognition import SAMPLE_RATE

AUDIO = {
    "d_model": 64,
    "encoder_layers": 2,
    "encoder_attention_heads": 2,
    "encoder_ffn_dim": 64,
    "output_dim": 64,
    "downsample_hidden_size": 8,
}
TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
}


def read_tokenizer():
    return transformers.PreTrainedTokenizerFast(tokenizer_file=str(MINIATURE / "tokenizer.json"))


def config_for(tokenizer, audio=AUDIO, text=(), **more):
    token = tokenizer.convert_tokens_to_ids
    return transformers.Qwen3ASRConfig(
        audio_config=audio,
        text_config=TEXT
        | {"model_type": "qwen3", "head_dim": 32, "vocab_size": len(tokenizer), **dict(text)},
        audio_token_id=token("<|audio_pad|>"),
        timestamp_token_id=token("<timestamp>"),
        pad_token_id=token("<|endoftext|>"),
        eos_token_id=token(["<|endoftext|>", "<|im_end|>"]),
        **more,
    )


@torch.no_grad()
def randomized(model, seed=0):
    """Weights large enough for every input to matter, and no gain of 1 or bias of 0."""
    generator = torch.Generator().manual_seed(seed)
    for name, weight in model.named_parameters():
        noise = torch.randn(weight.shape, generator=generator)
        fan_in = weight.shape[-1] if "experts" in name else weight[0].numel()
        is_gain = weight.ndim == 1 and name.endswith("weight")
        weight.copy_(noise * fan_in**-0.5 if weight.ndim > 1 else 0.3 * noise + is_gain)
    return model.eval()


def features(clip):
    extractor = transformers.Qwen3ASRFeatureExtractor()
    made = extractor(clip, sampling_rate=SAMPLE_RATE, padding=True, return_attention_mask=True)
    return {"input_features": made.input_features, "input_features_mask": made.attention_mask}


def audio_markup(given):
    count = transformers.Qwen3ASRProcessor._get_audio_token_length(
        None, given["input_features_mask"].sum(-1)
    )
    return f"<|audio_start|>{'<|audio_pad|>' * int(count[0])}<|audio_end|>"


def inputs(tokenizer, clip, context="", reply=""):
    given = features(clip)
    text = (
        f"<|im_start|>system\n{context}<|im_end|>\n<|im_start|>user\n{audio_markup(given)}"
        f"<|im_end|>\n<|im_start|>assistant\n{reply}"
    )
    return given | {"input_ids": tokenizer(text, return_tensors="pt").input_ids}

"""Whisper's rates, and the sizes of one checkpoint."""

from dataclasses import dataclass, fields

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.recognition import SAMPLE_RATE, SAMPLES_PER_FRAME

WINDOW_SECONDS = 30
SAMPLES_PER_POSITION = 2 * SAMPLES_PER_FRAME  # of the encoder; also the step of a timestamp
WINDOW_SAMPLES = WINDOW_SECONDS * SAMPLE_RATE
WINDOW_POSITIONS = WINDOW_SAMPLES // SAMPLES_PER_POSITION
SECONDS_PER_POSITION = SAMPLES_PER_POSITION / SAMPLE_RATE


@dataclass(frozen=True)
class WhisperConfig:
    """The fields keep the names that they have in config.json."""

    d_model: int
    num_mel_bins: int
    vocab_size: int
    max_target_positions: int
    encoder_layers: int
    encoder_attention_heads: int
    encoder_ffn_dim: int
    decoder_layers: int
    decoder_attention_heads: int
    decoder_ffn_dim: int

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "WhisperConfig":
        config = checkpoint.read_json("config.json")
        if config.get("activation_function", "gelu") != "gelu":
            raise ModelError(f"model {checkpoint.name}: only the gelu activation is supported")
        try:
            return cls(**{field.name: int(config[field.name]) for field in fields(cls)})
        except KeyError as error:
            raise ModelError(f"model {checkpoint.name}: config.json lacks {error}") from error


def timing_heads(checkpoint: Checkpoint, config: WhisperConfig) -> dict[int, list[int]]:
    """The cross-attention heads that follow the audio, by layer. Unless named, the upper half's."""
    named = checkpoint.read_optional_json("generation_config.json").get("alignment_heads")
    layers, heads = range(config.decoder_layers), range(config.decoder_attention_heads)
    found = {at: [head for head in heads if [at, head] in (named or [])] for at in layers}
    upper_half = {at: list(heads) for at in layers[len(layers) // 2 :]}
    return {at: some for at, some in found.items() if some} or upper_half

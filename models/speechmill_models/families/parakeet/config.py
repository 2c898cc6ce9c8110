"""Parakeet's rates and languages, and the sizes of one checkpoint."""

from dataclasses import dataclass, fields

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.recognition import SAMPLE_RATE, SAMPLES_PER_FRAME

WINDOW_SECONDS = 30
SUBSAMPLING = 8
FRAME_SECONDS = SUBSAMPLING * SAMPLES_PER_FRAME / SAMPLE_RATE  # of the encoder
MAX_FRAMES = round(WINDOW_SECONDS / FRAME_SECONDS)
# Of version 3. No file of a checkpoint names them.
LANGUAGES = frozenset(
    "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()  # noqa: SIM905
)

_SUPPORTED = {
    "attention_bias": False,
    "convolution_bias": False,
    "scale_input": False,
    "hidden_act": "silu",
    "subsampling_factor": SUBSAMPLING,
    "subsampling_conv_stride": 2,
}


@dataclass(frozen=True)
class ParakeetConfig:
    """The fields keep the names that they have in config.json, or in its encoder_config."""

    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    conv_kernel_size: int
    num_mel_bins: int
    subsampling_conv_channels: int
    decoder_hidden_size: int
    num_decoder_layers: int
    vocab_size: int  # with the blank
    blank_token_id: int
    max_symbols_per_step: int
    durations: list[int]  # in frames

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "ParakeetConfig":
        whole = checkpoint.read_json(CONFIG)
        config = whole | whole.get("encoder_config", {})
        for name, value in _SUPPORTED.items():
            if config.get(name) != value:
                raise ModelError(f"model {checkpoint.name}: only {name} = {value} is supported")
        if whole.get("hidden_act") != "relu":
            raise ModelError(f"model {checkpoint.name}: only a joint layer with relu is supported")
        try:
            return cls(**{field.name: config[field.name] for field in fields(cls)})
        except KeyError as error:
            raise ModelError(f"model {checkpoint.name}: config.json lacks {error}") from error

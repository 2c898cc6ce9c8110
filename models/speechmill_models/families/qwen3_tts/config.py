"""The sizes, ids and sampling settings of one checkpoint and its codec. Imports no torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from speechmill_models.checkpoints.checkpoint import CONFIG, SPEECH_TOKENIZER, Checkpoint
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import ModelError
from speechmill_models.families.causal.config import TextConfig, read_sizes
from speechmill_models.synthesis import REFERENCE_RATE

BASE, CUSTOM_VOICE, VOICE_DESIGN = "base", "custom_voice", "voice_design"
_CODEC_TYPE = "qwen3_tts_tokenizer_12hz"

ParsedT = TypeVar("ParsedT")


@dataclass(frozen=True)
class TalkerSizes:
    text_vocab_size: int
    text_hidden_size: int
    num_code_groups: int  # the codes in a frame


@dataclass(frozen=True)
class TextIds:
    tts_pad_token_id: int
    tts_bos_token_id: int
    tts_eos_token_id: int
    im_start_token_id: int
    im_end_token_id: int


@dataclass(frozen=True)
class ControlIds:
    codec_pad_id: int
    codec_bos_id: int
    codec_eos_token_id: int
    codec_think_id: int
    codec_nothink_id: int
    codec_think_bos_id: int
    codec_think_eos_id: int


@dataclass(frozen=True)
class SpeakerConfig:
    """A checkpoint may name only what differs from the makers' defaults, which these are."""

    mel_dim: int = 128
    enc_dim: int = 1024
    enc_channels: tuple[int, ...] = (512, 512, 512, 512, 1536)
    enc_kernel_sizes: tuple[int, ...] = (5, 3, 3, 3, 1)
    enc_dilations: tuple[int, ...] = (1, 2, 3, 4, 1)
    enc_attention_channels: int = 128
    enc_res2net_scale: int = 8
    enc_se_channels: int = 128

    @classmethod
    def parse(cls, given: dict[str, Any], width: int) -> "SpeakerConfig":
        _require(given, sample_rate=REFERENCE_RATE)
        named: dict[str, Any] = {
            name: _counts(given, name) if isinstance(usual, tuple) else int(given[name])
            for name, usual in vars(cls()).items()
            if name in given
        }
        config = cls(**named)
        blocks = config.enc_channels, config.enc_kernel_sizes, config.enc_dilations
        if len(set(map(len, blocks))) > 1 or len(config.enc_channels) < 3:
            raise ValueError("the speaker encoder's lists need one length, of 3 or more")
        if config.enc_dim != width:
            raise ValueError(f"enc_dim is {config.enc_dim}, but the talker is {width} wide")
        return config


@dataclass(frozen=True)
class Config:
    kind: str
    takes_instruction: bool
    talker: TextConfig
    predictor: TextConfig
    sizes: TalkerSizes
    text_ids: TextIds
    controls: ControlIds
    languages: dict[str, int]  # by lower-case English name, with the dialects
    speakers: dict[str, int]
    dialects: dict[str, str]  # of the speakers that have one
    speaker_encoder: SpeakerConfig | None

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "Config":
        return _parsed(checkpoint, CONFIG, cls._parse)

    @classmethod
    def _parse(cls, whole: dict[str, Any]) -> "Config":
        _require(whole, tokenizer_type=_CODEC_TYPE)
        if (kind := whole["tts_model_type"]) not in (BASE, CUSTOM_VOICE, VOICE_DESIGN):
            raise ValueError(f"tts_model_type is {kind!r}, not base, custom_voice or voice_design")
        given = dict(whole["talker_config"])
        talker = _layer_sizes(given)
        encoder = whole.get("speaker_encoder_config") or {}
        config = cls(
            kind=kind,
            takes_instruction=kind == VOICE_DESIGN
            or (kind == CUSTOM_VOICE and whole["tts_model_size"] != "0b6"),
            talker=talker,
            predictor=_layer_sizes(given["code_predictor_config"]),
            sizes=read_sizes(TalkerSizes, given),
            text_ids=read_sizes(TextIds, whole),
            controls=read_sizes(ControlIds, given),
            languages={k.lower(): int(v) for k, v in given["codec_language_id"].items()},
            speakers={k.lower(): int(v) for k, v in (given.get("spk_id") or {}).items()},
            dialects={k.lower(): v for k, v in (given.get("spk_is_dialect") or {}).items() if v},
            speaker_encoder=SpeakerConfig.parse(encoder, talker.hidden_size)
            if kind == BASE
            else None,
        )
        _check_ids(vars(config.text_ids), config.sizes.text_vocab_size)
        _check_ids(vars(config.controls) | config.languages | config.speakers, talker.vocab_size)
        if unknown := set(config.dialects.values()) - set(config.languages):
            raise ValueError(f"codec_language_id lacks the dialect {min(unknown)}")
        if kind == CUSTOM_VOICE and not config.speakers:
            raise ValueError("spk_id names no voice")
        return config


@dataclass(frozen=True)
class CodecSizes:
    codebook_size: int
    codebook_dim: int
    num_quantizers: int
    latent_dim: int
    decoder_dim: int
    sliding_window: int


@dataclass(frozen=True)
class CodecConfig:
    sizes: CodecSizes
    transformer: TextConfig
    upsampling_ratios: tuple[int, ...]  # at the full width
    upsample_rates: tuple[int, ...]  # after those, each at half of the width before
    sample_rate: int

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.upsampling_ratios + self.upsample_rates)

    @classmethod
    def read(cls, checkpoint: Checkpoint, model: Config) -> "CodecConfig":
        config = _parsed(checkpoint.part(SPEECH_TOKENIZER), CONFIG, cls._parse)
        taken = config.sizes.num_quantizers, config.sizes.codebook_size
        if taken != (made := (model.sizes.num_code_groups, model.predictor.vocab_size)):
            raise ModelError(
                f"model {checkpoint.name} makes frames of {made[0]} codes below {made[1]}, "
                f"but its {SPEECH_TOKENIZER} takes {taken[0]} below {taken[1]}"
            )
        return config

    @classmethod
    def _parse(cls, whole: dict[str, Any]) -> "CodecConfig":
        _require(whole, model_type=_CODEC_TYPE)
        given = dict(whole["decoder_config"])
        config = cls(
            sizes=read_sizes(CodecSizes, given),
            transformer=_layer_sizes(given | {"vocab_size": given["codebook_size"]}),
            upsampling_ratios=_counts(given, "upsampling_ratios"),
            upsample_rates=_counts(given, "upsample_rates"),
            sample_rate=int(whole["output_sample_rate"]),
        )
        _require(whole, decode_upsample_rate=config.samples_per_frame)
        return config


@dataclass(frozen=True)
class SamplingDefaults:
    """How to sample. Where the file is silent, as the makers' package does."""

    talker: Sampling
    predictor: Sampling
    repetition_penalty: float

    @classmethod
    def read(cls, checkpoint: Checkpoint) -> "SamplingDefaults":
        name = "generation_config.json"
        return _parsed(checkpoint, name, cls._parse) if checkpoint.has(name) else cls._parse({})

    @classmethod
    def _parse(cls, given: dict[str, Any]) -> "SamplingDefaults":
        def sampling(prefix: str, switch: str) -> Sampling:
            temperature = float(given.get(f"{prefix}temperature", 0.9))
            return Sampling(
                temperature=temperature if given.get(switch, True) else 0.0,
                top_p=float(given.get(f"{prefix}top_p", 1)),
                top_k=int(given.get(f"{prefix}top_k", 50) or 0),
            )

        if not 0 < (penalty := float(given.get("repetition_penalty", 1.05))) < math.inf:
            raise ValueError(f"repetition_penalty is {penalty}, and not a positive number")
        return cls(sampling("", "do_sample"), sampling("subtalker_", "subtalker_dosample"), penalty)


def _parsed(
    checkpoint: Checkpoint, name: str, parse: Callable[[dict[str, Any]], ParsedT]
) -> ParsedT:
    try:
        return parse(checkpoint.read_json(name))
    except KeyError as error:
        raise ModelError(f"model {checkpoint.name}: {name} lacks {error}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise ModelError(f"model {checkpoint.name}: {name}: {error}") from error


def _layer_sizes(given: dict[str, Any]) -> TextConfig:
    # The talker's three kinds of rotary position are always equal, which is plain rotation.
    rope = given.get("rope_parameters") or given.get("rope_scaling") or {}
    _require(given | rope, hidden_act="silu", rope_type="default", use_sliding_window=False)
    return read_sizes(TextConfig, given | rope)


def _require(given: dict[str, Any], **supported: object) -> None:
    for name, value in supported.items():
        if given.get(name) not in (None, value):
            raise ValueError(f"{name} is {given[name]!r}; only {value!r} is supported")


def _counts(given: dict[str, Any], name: str) -> tuple[int, ...]:
    if min(counts := tuple(map(int, given[name])), default=0) < 1:
        raise ValueError(f"{name} is {given[name]!r}, and not a list of positive numbers")
    return counts


def _check_ids(ids: dict[str, int], limit: int) -> None:
    for name, token in ids.items():
        if not 0 <= token < limit:
            raise ValueError(f"{name} is {token}, outside a table of {limit} rows")

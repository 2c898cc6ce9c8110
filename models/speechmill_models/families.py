"""The model families, and which of them a checkpoint belongs to. Imports no torch."""

from collections.abc import Callable
from typing import NamedTuple

from speechmill_models.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.qwen3_asr import aligner
from speechmill_models.qwen3_asr.family import Qwen3Asr
from speechmill_models.qwen_chat.family import Qwen2Audio, Qwen3Omni, Qwen25Omni
from speechmill_models.recognition import Family
from speechmill_models.whisper.family import Whisper


class Entry(NamedTuple):
    title: str
    open: Callable[[Checkpoint], Family]


FAMILIES = {  # by config.json's model_type
    "whisper": Entry("Whisper", Whisper),
    "qwen3_asr": Entry("Qwen3-ASR", Qwen3Asr),
    "qwen2_audio": Entry("Qwen2-Audio", Qwen2Audio),
    "qwen2_5_omni": Entry("Qwen2.5-Omni", Qwen25Omni),
    "qwen3_omni_moe": Entry("Qwen3-Omni", Qwen3Omni),
}

PUBLISHED = {  # what `models list` suggests, with its family and licence
    "openai/whisper-tiny": ("Whisper", "Apache-2.0"),
    "openai/whisper-base": ("Whisper", "Apache-2.0"),
    "openai/whisper-small": ("Whisper", "Apache-2.0"),
    "openai/whisper-large-v3-turbo": ("Whisper", "MIT"),
    "Qwen/Qwen3-ASR-0.6B": ("Qwen3-ASR", "Apache-2.0"),
    "Qwen/Qwen3-ASR-1.7B": ("Qwen3-ASR", "Apache-2.0"),
    aligner.NAME: (aligner.TITLE, "Apache-2.0"),
    "Qwen/Qwen2-Audio-7B-Instruct": ("Qwen2-Audio", "see its page"),
    "Qwen/Qwen2.5-Omni-3B": ("Qwen2.5-Omni", "Qwen Research"),
    "Qwen/Qwen2.5-Omni-7B": ("Qwen2.5-Omni", "see its page"),
    "Qwen/Qwen3-Omni-30B-A3B-Instruct": ("Qwen3-Omni", "see its page"),
}


def family_of(checkpoint: Checkpoint) -> Family:
    return _entry(checkpoint).open(checkpoint)


def title_of(checkpoint: Checkpoint) -> str:
    return aligner.TITLE if aligner.is_aligner(checkpoint) else _entry(checkpoint).title


def _entry(checkpoint: Checkpoint) -> Entry:
    kind = str(checkpoint.read_json(CONFIG).get("model_type"))
    if entry := FAMILIES.get(kind.removesuffix("_thinker")):  # a fine-tune keeps only that part
        return entry
    known = ", ".join(entry.title for entry in FAMILIES.values())
    raise ModelError(f"model {checkpoint.name} is of type {kind!r}; the families here are {known}")

"""The model families, and which of them a checkpoint belongs to. Imports no torch."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families.outetts.family import OuteTts
from speechmill_models.families.parakeet.family import Parakeet
from speechmill_models.families.qwen3_asr import aligner
from speechmill_models.families.qwen3_asr.family import Qwen3Asr
from speechmill_models.families.qwen3_tts.family import Qwen3Tts
from speechmill_models.families.qwen_chat.family import Qwen2Audio, Qwen3Omni, Qwen25Omni
from speechmill_models.families.whisper.family import Whisper
from speechmill_models.recognition import Family
from speechmill_models.synthesis import CodecFamily

FamilyT = TypeVar("FamilyT")


class Entry(NamedTuple, Generic[FamilyT]):
    title: str
    open: Callable[[Checkpoint], FamilyT]


FAMILIES: dict[str, Entry[Family]] = {  # by config.json's model_type
    "parakeet_tdt": Entry("Parakeet", Parakeet),
    "whisper": Entry("Whisper", Whisper),
    "qwen3_asr": Entry("Qwen3-ASR", Qwen3Asr),
    "qwen2_audio": Entry("Qwen2-Audio", Qwen2Audio),
    "qwen2_5_omni": Entry("Qwen2.5-Omni", Qwen25Omni),
    "qwen3_omni_moe": Entry("Qwen3-Omni", Qwen3Omni),
}

SPEECH_FAMILIES: dict[str, Entry[CodecFamily]] = {
    "qwen3_tts": Entry("Qwen3-TTS", Qwen3Tts),
    "qwen2": Entry("OuteTTS", OuteTts),
}
OUTETTS_LICENCE = "CC-BY-NC-4.0: no commercial use"  # which binds its fine-tunes too
WAVTOKENIZER_NAME = "OuteAI/wavtokenizer-large-75token-interface"  # no other release fits OuteTTS

PUBLISHED = {  # what `models list` suggests, with its family and licence
    "nvidia/parakeet-tdt-0.6b-v3": ("Parakeet", "CC-BY-4.0"),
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
    "piper": ("Piper", "GPL-3.0; each voice has its own"),
    "kokoro": ("Kokoro", "Apache-2.0; its phonemiser GPL-3.0"),
    "Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice": ("Qwen3-TTS", "Apache-2.0"),
    "Qwen/Qwen3-TTS-12Hz-0.6B-Base": ("Qwen3-TTS", "Apache-2.0"),
    "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice": ("Qwen3-TTS", "Apache-2.0"),
    "Qwen/Qwen3-TTS-12Hz-1.7B-Base": ("Qwen3-TTS", "Apache-2.0"),
    "Qwen/Qwen3-TTS-12Hz-1.7B-VoiceDesign": ("Qwen3-TTS", "Apache-2.0"),
    "OuteAI/OuteTTS-0.2-500M": ("OuteTTS", OUTETTS_LICENCE),
}


def family_of(checkpoint: Checkpoint) -> Family:
    if speaks(checkpoint):
        raise ModelError(f"model {checkpoint.name} synthesizes speech, and cannot transcribe")
    return _entry(checkpoint, FAMILIES).open(checkpoint)


def speech_family_of(checkpoint: Checkpoint) -> CodecFamily:
    if _type(checkpoint) in FAMILIES:
        raise ModelError(f"model {checkpoint.name} transcribes, and cannot synthesize speech")
    return _entry(checkpoint, SPEECH_FAMILIES).open(checkpoint)


def speaks(checkpoint: Checkpoint) -> bool:
    return _type(checkpoint) in SPEECH_FAMILIES


def lacks_wavtokenizer(checkpoint: Checkpoint) -> bool:
    is_oute = checkpoint.has(CONFIG) and _type(checkpoint) == "qwen2"
    return is_oute and not checkpoint.wavtokenizer_file.is_file()


def title_of(checkpoint: Checkpoint) -> str:
    if speaks(checkpoint):
        return _entry(checkpoint, SPEECH_FAMILIES).title
    return aligner.TITLE if aligner.is_aligner(checkpoint) else _entry(checkpoint, FAMILIES).title


def _type(checkpoint: Checkpoint) -> str:
    kind = str(checkpoint.read_json(CONFIG).get("model_type"))
    return kind.removesuffix("_thinker")  # a fine-tune keeps only that part


def _entry(checkpoint: Checkpoint, table: dict[str, Entry[FamilyT]]) -> Entry[FamilyT]:
    if entry := table.get(kind := _type(checkpoint)):
        return entry
    known = ", ".join(entry.title for entry in table.values())
    raise ModelError(f"model {checkpoint.name} is of type {kind!r}; the families here are {known}")

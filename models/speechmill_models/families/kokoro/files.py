"""Kokoro's files, and the names of its voices. Imports neither espeak nor ONNX Runtime."""

import re
from pathlib import Path

from speechmill_models.checkpoints.checkpoint import CONFIG, ONNX_MODEL, Checkpoint
from speechmill_models.errors import ModelError, RequestError

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
MODEL_TYPE = "style_text_to_speech_2"
TOKENIZER = "tokenizer.json"
PATTERNS = [CONFIG, TOKENIZER, ONNX_MODEL, "voices/*.bin"]
_BEST = ("af_heart", "bf_emma")  # by the makers' grades
# By the first letter of a voice's name. The makers' Japanese and Mandarin voices were trained on
# phonemes that espeak does not give.
LOCALES = {"a": "en-US", "b": "en-GB", "e": "es", "f": "fr", "h": "hi", "i": "it", "p": "pt-BR"}
_NAME = re.compile(r"[abefhijpz][fm]_[a-z0-9]+")
_PUBLISHED = """af_alloy af_aoede af_bella af_heart af_jessica af_kore af_nicole af_nova af_river
    af_sarah af_sky am_adam am_echo am_eric am_fenrir am_liam am_michael am_onyx am_puck am_santa
    bf_alice bf_emma bf_isabella bf_lily bm_daniel bm_fable bm_george bm_lewis ef_dora em_alex
    em_santa ff_siwis hf_alpha hf_beta hm_omega hm_psi if_sara im_nicola pf_dora pm_alex
    pm_santa""".split()  # noqa: SIM905


def is_named(model: str) -> bool:
    """Whether this means the hub's copy, or one of its revisions."""
    return model.lower().partition("@")[0] in ("kokoro", REPOSITORY.lower())


def voice_name(typed: str) -> str | None:
    """None if it does not look like one of Kokoro's."""
    name = typed.lower().replace("-", "_")
    return name if _NAME.fullmatch(name) else None


def missing_files(checkpoint: Checkpoint) -> list[str]:
    """It needs no voice, since one may be given as a file."""
    return [name for name in (TOKENIZER, ONNX_MODEL) if not checkpoint.has(name)]


def all_files(checkpoint: Checkpoint) -> dict[str, Path]:
    """Without its config a half-made copy is not taken for a model, so that is last."""
    paths = (path for pattern in reversed(PATTERNS) for path in checkpoint.folder.glob(pattern))
    return {path.relative_to(checkpoint.folder).as_posix(): path for path in paths}


def voice_names(checkpoint: Checkpoint | None) -> list[str]:
    """Those that can be used. None stands for the hub's copy."""
    if checkpoint is None or is_named(checkpoint.name):
        return _PUBLISHED
    names = (path.stem for path in checkpoint.folder.glob("voices/*.bin"))
    return sorted(name for name in names if voice_name(name) == name and name[0] in LOCALES)


def default_voice(checkpoint: Checkpoint, language: str | None) -> str:
    names = [n for n in voice_names(checkpoint) if LOCALES[n[0]].startswith(language or "")]
    if language and not names:
        raise RequestError(f"model {checkpoint.name} has no voice for the language {language}")
    return next((name for name in (*_BEST, *names) if name in names), _BEST[0])


def find_voice(checkpoint: Checkpoint, typed: str) -> Path:
    name = voice_name(typed) or typed
    if (path := checkpoint.folder / f"voices/{name}.bin").is_file():
        return path
    if name not in (names := voice_names(checkpoint)):
        raise RequestError(
            f"model {checkpoint.name} has no voice {typed!r}: give a voice's .bin file"
            + (f", or one of {', '.join(names)}" if names else ", or put some in its folder voices")
        )
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, f"voices/{name}.bin", revision=checkpoint.revision))
    except Exception as error:  # the hub's client raises a different family for each cause
        reason = str(error).strip().partition("\n")[0]
        message = f"voices/{name}.bin could not be downloaded from {REPOSITORY}: {reason}"
        raise ModelError(message) from error

"""What the makers' implementation was asked, and ours is. Imports nothing of speechmill."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.qwen3_tts import LARGER, SMALLER, build

RECORDED = Path(__file__).with_name("makers.npz")
MODELS = {
    "custom": ("custom_voice", LARGER),
    "custom-small": ("custom_voice", SMALLER),
    "design": ("voice_design", LARGER),
    "base": ("base", SMALLER),
}
MAX_FRAMES = 30
STRIDE = 61  # of the samples that are kept. It shares no factor with the codec's rates


class Case(NamedTuple):
    text: str
    language: str | None = None
    name: str | None = None
    instruction: str | None = None
    pitch: int | None = None  # of the recording


CASES = {
    "custom": [
        Case("It costs $12.50, doesn't it?", "en", "Ryan"),
        Case("Guten Tag.", None, "serena", "Whisper it."),
        Case("你好。", "zh", "eric"),
        Case("你好。", None, "ERIC", "慢一点"),
        Case("Hello.", "en", "eric"),
    ],
    "custom-small": [Case("Привет!", "ru", "vivian"), Case("A", None, "ryan")],
    "design": [
        Case("The ferry leaves at nine.", "en", instruction="An old man, hoarse and slow."),
        Case("こんにちは", instruction="A child."),
        Case("Bonjour.", "fr"),
    ],
    "base": [
        Case("A longer text than there are frames to feed it with.", "en", pitch=110),
        Case("Hi.", pitch=220),
        Case("A", "es", pitch=110),
    ],
}


def build_model(folder, model):
    """Some of its pieces end by themselves, and some at the limit."""
    return build(folder, *MODELS[model], ending=0.5)


def recording(pitch, seconds=1.3):
    time = np.arange(int(seconds * 24_000)) / 24_000
    buzz = sum(np.sin(2 * np.pi * pitch * k * time * (1 + time / 9)) / k for k in range(1, 12))
    noise = np.random.RandomState(pitch).standard_normal(len(time))
    return ((0.2 * buzz + 0.01 * noise) * (time % 0.5 < 0.4)).astype(np.float32)


def long_codes():
    """Beyond the 300 frames after which the makers' codec begins afresh."""
    return np.random.RandomState(0).randint(0, 64, (337, 4))

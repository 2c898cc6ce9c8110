"""Qwen3-ForcedAligner's prompt, and word times from its answer. Imports no torch."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families.causal.prompt_format import qwen_tokenizer
from speechmill_models.families.qwen3_asr.config import Config, num_positions
from speechmill_models.recognition import AlignmentRequest, Span

TITLE, NAME = "Qwen3-ForcedAligner", "Qwen/Qwen3-ForcedAligner-0.6B"
LANGUAGES = ("de", "en", "es", "fr", "it", "ja", "ko", "pt", "ru", "yue", "zh")
_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
_UNIT = re.compile(rf"[{_IDEOGRAPHS}]|[^\s{_IDEOGRAPHS}]+")


def is_aligner(checkpoint: Checkpoint) -> bool:
    is_of_family = checkpoint.read_json(CONFIG).get("model_type") == "qwen3_asr"
    return is_of_family and Config.read(checkpoint).num_classes > 0


class Aligner:
    def __init__(self, checkpoint: Checkpoint) -> None:
        if not is_aligner(checkpoint):
            raise ModelError(f"model {checkpoint.name} is not a forced aligner, such as {NAME}")
        whole, config = checkpoint.read_json(CONFIG), Config.read(checkpoint)
        self.checkpoint, self.config = checkpoint, config
        self._tokenizer = tokenizer = qwen_tokenizer(checkpoint)
        tokenizer.marker("<|audio_pad|>", config.audio_token)
        self.stamp = tokenizer.marker("<timestamp>", whole.get("timestamp_token_id"))
        self._start, self._end = map(tokenizer.marker, ("<|audio_start|>", "<|audio_end|>"))
        settings = checkpoint.read_optional_json("processor_config.json") | whole
        self._seconds_per_class = settings.get("timestamp_segment_time", 80) / 1000

    def prompt(self, request: AlignmentRequest) -> tuple[list[int], int, list[int]]:
        """The tokens before the audio, its positions, and the tokens after it."""
        after = [self._end]
        for word in request.span.words:
            for unit in _units(word.text):
                after += [*self._tokenizer.encode(unit), self.stamp, self.stamp]
        return [self._start], num_positions(len(request.audio), self.config.audio.n_window), after

    def timed(self, span: Span, classes: Sequence[int]) -> Span:
        """From the class that was chosen at each stamp."""
        times = [value * self._seconds_per_class for value in in_order(classes)]
        words, done, end = [], 0, 0.0
        for word in span.words:
            own = times[done : done + 2 * len(_units(word.text))] or [end]
            done, end = done + 2 * len(_units(word.text)), own[-1]
            words.append(replace(word, start=own[0], end=end))
        return replace(span, words=tuple(words))


def _units(text: str) -> list[str]:
    """What the aligner knows as words: each ideograph, and letters and digits between spaces."""
    kept = (c for c in text if c == "'" or c.isspace() or unicodedata.category(c)[0] in "LN")
    return _UNIT.findall("".join(kept))


def in_order(classes: Sequence[int]) -> list[float]:
    """Keep the most values that are in order, and put the others between their neighbours."""
    if not classes:
        return []
    values = np.array(classes)
    lengths, parents = np.ones(len(values), int), np.full(len(values), -1)
    for place in range(1, len(values)):
        usable = lengths[:place] * (values[:place] <= values[place])
        if usable.any():
            parents[place], lengths[place] = usable.argmax(), usable.max() + 1
    kept = [int(lengths.argmax())]
    while parents[kept[0]] >= 0:
        kept.insert(0, int(parents[kept[0]]))
    times = np.interp(range(len(values)), kept, values[kept])
    for low, high in pairwise(kept):
        if 1 < high - low <= 3:  # one or two strays are more likely part of a neighbour
            times[high - 1], times[low + 1] = values[high], values[low]
    return list(times.tolist())

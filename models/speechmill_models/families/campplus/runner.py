"""CAM++ as the engine calls it. A request is one clip, and its prefill finishes it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from speechmill_models.engine.request import Sequence
from speechmill_models.families.campplus.features import WINDOW_SIZE, Features, num_frames
from speechmill_models.families.campplus.network import Network
from speechmill_models.kernels.interface import Kernels

# Each clip is filled up to a multiple of this, so its embedding does not depend on its batch.
_STEP_FRAMES = 25
_CPU_SLOTS, _GPU_SLOTS = 128, 1024
_CACHED_FRAMES = 400  # the head's activations for more would not stay in a processor's cache

Floats = NDArray[np.float32]


@dataclass(eq=False, kw_only=True)
class Clip(Sequence):
    audio: Floats
    embedding: Floats = field(default_factory=lambda: np.zeros(0, np.float32))


class CampplusRunner:
    @torch.inference_mode()
    def __init__(self, file: Path, kernels: Kernels) -> None:
        """The kernels' activations must be float32."""
        self._is_cpu = kernels.device.type == "cpu"
        self.num_slots = self.prefill_size = _CPU_SLOTS if self._is_cpu else _GPU_SLOTS
        self._features = Features(kernels.device)
        self._network = Network(torch.load(file, kernels.device, weights_only=True), kernels)

    def open(self, request: Floats) -> Clip:
        return Clip(audio=np.resize(request, max(len(request), WINDOW_SIZE)))

    @torch.inference_mode()
    def prefill(self, sequences: list[Clip]) -> None:
        by_length = defaultdict(list)
        for clip in sequences:
            by_length[-(-num_frames(clip.audio) // _STEP_FRAMES) * _STEP_FRAMES].append(clip)
        embeddings = []
        for length, clips in by_length.items():
            features = self._features([clip.audio for clip in clips], length)
            size = max(1, _CACHED_FRAMES // length) if self._is_cpu else len(clips)
            heads = [self._network.head(some) for some in features.split(size)]
            embeddings.append(self._network.embed(torch.cat(heads)))
        in_order = (clip for clips in by_length.values() for clip in clips)
        for clip, embedding in zip(in_order, torch.cat(embeddings).cpu().numpy(), strict=True):
            clip.embedding, clip.finished = embedding, True

    def decode(self, sequences: list[Clip]) -> None:
        raise NotImplementedError("no clip outlasts its prefill")

    def result(self, sequence: Clip) -> Floats:
        return sequence.embedding

    def clear(self, slot: int) -> None:
        """A slot holds nothing."""

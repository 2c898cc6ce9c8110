"""The log-mel spectrogram of Whisper and of the models that borrowed it, on the model's device."""

from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from platformdirs import user_cache_path
from torch import Tensor
from torch.nn import functional

from speechmill_models.kernels.transfer import upload
from speechmill_models.recognition import SAMPLE_RATE, SAMPLES_PER_FRAME

_FFT_SIZE = 400
_LOG_FLOOR = -10.0
_LOG_RANGE = 8.0


class LogMel:
    def __init__(self, num_bins: int, device: torch.device) -> None:
        self._filters = torch.from_numpy(mel_filters(num_bins, _FFT_SIZE, SAMPLE_RATE)).to(device)
        self._window = torch.hann_window(_FFT_SIZE, device=device)

    def padded(self, clips: list[NDArray[np.float32]], num_samples: int) -> Tensor:
        """[rows, bins, frames], as if each clip were padded with silence to this length."""
        # Frames that see only silence all have one known value, so they are not computed.
        length = min(num_samples, max(map(len, clips)) + 2 * _FFT_SIZE)
        device = self._window.device
        if is_cuda := device.type == "cuda":
            length = num_samples  # every new length would cost a new FFT plan
        batch = torch.zeros(len(clips), length, pin_memory=is_cuda)
        for row, clip in enumerate(clips):
            batch[row, : len(clip)] = torch.from_numpy(clip)
        mel = self._logs(batch.to(device, non_blocking=is_cuda))
        missing = num_samples // SAMPLES_PER_FRAME - mel.shape[-1]
        return _scaled(functional.pad(mel, (0, missing), value=_LOG_FLOOR))

    def exact(self, clip: NDArray[np.float32]) -> Tensor:
        """[bins, frames] of this clip alone. Silence after it would change its last frames."""
        # It is padded to whole seconds all the same, beyond what any of its frames see: on CUDA
        # every new length would cost a new FFT plan.
        mirrored = np.pad(clip, (0, _FFT_SIZE // 2), "reflect")
        audio = upload(np.pad(mirrored, (0, -len(mirrored) % SAMPLE_RATE)), self._window.device)
        return _scaled(self._logs(audio)[:, : len(clip) // SAMPLES_PER_FRAME])

    def _logs(self, audio: Tensor) -> Tensor:
        spectrum = torch.stft(
            audio, _FFT_SIZE, SAMPLES_PER_FRAME, window=self._window, return_complex=True
        )[..., :-1]
        power = spectrum.real.square() + spectrum.imag.square()
        return (self._filters @ power).clamp(min=10**_LOG_FLOOR).log10()


def _scaled(mel: Tensor) -> Tensor:
    return (mel.maximum(mel.amax((-2, -1), keepdim=True) - _LOG_RANGE) + 4) / 4


def mel_filters(num_bins: int, fft_size: int, sample_rate: int) -> NDArray[np.float32]:
    """Slaney's. They are kept on disk, since librosa takes longer to import than a clip to read."""
    file = user_cache_path("speechmill") / f"mel-{num_bins}-{fft_size}-{sample_rate}.npy"
    with suppress(OSError, ValueError, EOFError):  # not there yet, or half written
        return np.asarray(np.load(file), np.float32)
    from librosa.filters import mel

    filters = mel(sr=sample_rate, n_fft=fft_size, n_mels=num_bins, dtype=np.float32)
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, filters)
    return np.asarray(filters, np.float32)

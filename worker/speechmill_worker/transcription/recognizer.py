"""A loaded model and its engine, shared by the threads of all jobs."""

import os
from functools import partial
from typing import Any

import numpy as np

from speechmill.settings import Settings
from speechmill_models.engine.loop import Engine
from speechmill_models.engine.request import Runner
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest, RecognitionResult
from speechmill_worker.audio.feed import windows_of
from speechmill_worker.audio.feeders import Feeders
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.catalog.loaded_model import LoadedModel
from speechmill_worker.catalog.recognizers import RecognizerFiles

AnyRunner = Runner[Any, Any, RecognitionResult]
_MAX_FEEDERS = 8


def load_runner(files: RecognizerFiles, settings: Settings) -> tuple[AnyRunner, str, str]:
    """The runner, its device and its precision."""
    # torch takes seconds to import, and a run that only renders never needs it.
    from speechmill_models.families.qwen3_asr.aligning import Aligning
    from speechmill_models.kernels.choice import choose_kernels

    half = files.family.capabilities.half_precision
    kernels = choose_kernels(settings.device, settings.precision, half)
    aligning = Aligning(files.aligner, kernels) if files.aligner else None
    runner = files.family.load(kernels, settings.slots)
    return aligning.beside(runner) if aligning else runner, str(kernels.device), kernels.precision


class LoadedRecognizer(LoadedModel):
    def __init__(self, files: RecognizerFiles, settings: Settings) -> None:
        def load() -> AnyRunner:
            runner, self.device, self.precision = load_runner(files, settings)
            return runner

        self.capabilities = files.family.capabilities
        super().__init__(Engine(load))
        self.detector = SpeechDetector()
        count = settings.feeders
        if count is None:  # beside a model on the CPU, the jobs' own threads keep up
            count = min(_MAX_FEEDERS, (os.cpu_count() or 1) - 1) if "cuda" in self.device else 0
        self.windows_of = Feeders(count).windows_of if count else partial(windows_of, self.detector)
        # Kernels are compiled on first use. A model that cannot run fails here, not in each job.
        self.engine.submit(
            RecognitionRequest(np.zeros(SAMPLE_RATE, np.float32), max_tokens=2)
        ).result()

"""A model that is on this machine, with what it can do. No weights are loaded."""

from dataclasses import dataclass

import numpy as np

from speechmill.transcript.options import Options
from speechmill.transcript.result_options import ResultOptions
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_asr import aligner
from speechmill_models.families.qwen3_asr.aligner import Aligner
from speechmill_models.recognition import Family, RecognitionRequest


@dataclass(frozen=True)
class RecognizerFiles:
    checkpoint: Checkpoint
    family: Family
    aligner: Aligner | None = None

    def check(self, options: Options) -> None:
        """Raises RequestError."""
        request = RecognitionRequest(
            np.zeros(1, np.float32),
            language=options.sole_language,
            candidates=options.languages,
            translate=options.task == "translate",
            prompt=options.prompt,
            instruction=options.instruction,
        )
        self.family.check(request)
        if request.instruction and request.translate:
            raise RequestError("an instruction takes the place of translating: give one of them")
        if options.words and not self.family.capabilities.has_times:
            self._check_aligner(request)

    def _check_aligner(self, request: RecognitionRequest) -> None:
        if request.instruction or request.translate:
            raise RequestError("only words that were spoken can be timed, and these were not")
        if self.aligner is None:
            raise RequestError(
                f"model {self.checkpoint.name} needs an aligner for word times: give "
                f"--aligner {aligner.NAME}, or set SPEECHMILL_ALIGNER on the workers"
            )
        if request.language and request.language not in aligner.LANGUAGES:
            raise RequestError(f"the aligner times only {' '.join(aligner.LANGUAGES)}")
        if not request.language and not self.family.capabilities.names_language:
            raise RequestError(f"word times from {self.checkpoint.name} need one given language")

    def result_options(self, options: Options, precision: str) -> ResultOptions:
        revision = self.checkpoint.revision
        if options.words and self.aligner:
            revision += f"+{self.aligner.checkpoint.revision}"
        name = self.checkpoint.name
        return ResultOptions(model=name, revision=revision, precision=precision, options=options)

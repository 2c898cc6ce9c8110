"""The recognisers that a model's name stands for, with what they can do. No weights are loaded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from speechmill.transcript.options import Options
from speechmill.transcript.result_options import ResultOptions
from speechmill.transcript.vocabulary import recorded
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_asr import aligner
from speechmill_models.families.qwen3_asr.aligner import Aligner
from speechmill_models.families.whisper.family import Whisper
from speechmill_models.recognition import Capabilities, Family, RecognitionRequest
from speechmill_worker.catalog.auto import AutoModels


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
            terms=tuple(options.vocabulary),
        )
        self.family.check(request)
        if request.instruction and request.translate:
            raise RequestError("an instruction takes the place of translating: give one of them")
        if options.needs_words and not self.family.capabilities.has_times:
            try:
                self._check_aligner(request)
            except RequestError as error:
                cause = "speakers are found from the times of words, and " * options.has_speakers
                raise RequestError(f"{cause}{error}") from None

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
        return _result_options(name, revision, precision, options)


@dataclass(frozen=True)
class Recognizers:
    """One model, or auto's. Each is fetched when it is first asked for."""

    name: str
    files: Callable[[str], RecognizerFiles]
    auto: AutoModels | None = None

    @property
    def capabilities(self) -> Capabilities:
        return Whisper.capabilities if self.auto else self.files(self.name).family.capabilities

    def first(self, options: Options) -> str:
        """The model that any speech will need."""
        return self.auto.first(options) if self.auto else self.name

    def check(self, options: Options) -> None:
        """Raises RequestError."""
        if not self.auto or self.auto.sole_reader(options):
            self.files(self.first(options)).check(options)

    def result_options(self, options: Options, precision: str) -> ResultOptions:
        if self.auto:  # which models a file needs is known only once it has been read
            return _result_options(self.name, "", precision, options)
        return self.files(self.name).result_options(options, precision)


def _result_options(name: str, revision: str, precision: str, options: Options) -> ResultOptions:
    kept = options.model_copy(update=recorded({"vocabulary": options.vocabulary}))
    return ResultOptions(model=name, revision=revision, precision=precision, options=kept)

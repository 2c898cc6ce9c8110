"""The state of one Whisper request while it is generated."""

from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.generation import Generation
from speechmill_models.families.whisper.alignment import token_edges
from speechmill_models.families.whisper.config import SECONDS_PER_POSITION
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.recognition import RecognitionRequest, RecognitionResult, Span
from speechmill_models.words import timed_words


@dataclass(eq=False, kw_only=True)
class WhisperSequence(Generation):
    request: RecognitionRequest
    vocabulary: Vocabulary
    context: list[int]  # the user's prompt, which goes before the start token
    language: str | None
    language_probability: float = 1.0
    no_speech_probability: float = 0.0
    last_timestamp: int | None = None
    languages: dict[str, float] = field(default_factory=dict)
    stretch_languages: tuple[dict[str, float], ...] = ()
    fits: NDArray[np.float32] | None = None  # of each token, to each position of the audio

    def begin(self, max_positions: int) -> list[int]:
        """Return the whole prompt, and set the budget that it leaves."""
        vocabulary = self.vocabulary
        prompt = [*self.context, vocabulary.start]
        if vocabulary.multilingual:
            assert self.language is not None
            task = vocabulary.translate if self.request.translate else vocabulary.transcribe
            prompt += [vocabulary.languages[self.language], task]
        if not self.request.timestamps:
            prompt.append(vocabulary.no_timestamps)
        self.usage.prompt_tokens = len(prompt)
        self.max_tokens = min(max_positions - len(prompt), self.request.max_tokens or max_positions)
        return prompt

    def append(self, token: int, logprob: float) -> None:
        super().append(token, logprob)
        if self.tokens and self.tokens[-1] >= self.vocabulary.first_timestamp:
            self.last_timestamp = self.tokens[-1]

    def rewind(self, num_tokens: int) -> None:
        if num_tokens < len(self.tokens):
            super().rewind(num_tokens)
            times = (t for t in reversed(self.tokens) if t >= self.vocabulary.first_timestamp)
            self.last_timestamp = next(times, None)

    def result(self) -> RecognitionResult:
        assert self.language is not None
        self.check_finite()
        opened = len(self.tokens) > 2 and min(self.tokens[-2:]) >= self.vocabulary.first_timestamp
        is_cut = self.hit_token_limit and not self.request.detects_only
        return RecognitionResult(
            tokens=self.tokens,
            spans=self._spans(None),
            language=self.language,
            language_probability=self.language_probability,
            mean_logprob=fmean(self.logprobs or [0]),
            no_speech_probability=self.no_speech_probability,
            hit_token_limit=is_cut,
            stopped_early=is_cut or opened,
            usage=self.usage,
            languages=self.languages,
            stretch_languages=self.stretch_languages,
            timer=None if self.fits is None else partial(self._spans, self.fits),
        )

    def _spans(self, fits: NDArray[np.float32] | None) -> list[Span]:
        all_times = [] if fits is None else list(pairwise(token_edges(fits)))
        first = self.vocabulary.first_timestamp
        spans = []
        for is_text, run in groupby(range(len(self.tokens)), lambda i: self.tokens[i] < first):
            if not is_text:
                continue
            indices = list(run)
            low, high = indices[0], indices[-1] + 1
            start = (self.tokens[low - 1] - first) * SECONDS_PER_POSITION if low else 0.0
            closed = high < len(self.tokens)
            end = (self.tokens[high] - first) * SECONDS_PER_POSITION if closed else None
            tokens, logprobs, times = (
                self.tokens[low:high],
                self.logprobs[low:high],
                all_times[low:],
            )
            words = timed_words(self.vocabulary.decode, tokens, logprobs, times) if times else ()
            spans.append(Span(start, end, self.vocabulary.decode(tokens), fmean(logprobs), words))
        return spans

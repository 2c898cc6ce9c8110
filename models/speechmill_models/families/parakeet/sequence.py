"""The state of one Parakeet request while it is decoded."""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from statistics import fmean

from speechmill_models.engine.biasing import Candidate
from speechmill_models.engine.generation import Generation
from speechmill_models.families.parakeet.config import FRAME_SECONDS, ParakeetConfig
from speechmill_models.families.parakeet.decoder import NUM_STATES
from speechmill_models.families.parakeet.vocabulary import Vocabulary
from speechmill_models.recognition import (
    SAMPLE_RATE,
    UNKNOWN_LANGUAGE,
    RecognitionRequest,
    RecognitionResult,
    Span,
)
from speechmill_models.words import timed_words

_LEAD_FRAMES = 0.5  # a token's sound starts, on average, so much before its frame
_MAX_JOINED_FRAMES = 4  # of blanks after a token, which are still its own sound
_MARKS = frozenset(".,?!")


@dataclass(eq=False, kw_only=True)
class ParakeetSequence(Generation):
    request: RecognitionRequest
    config: ParakeetConfig
    vocabulary: Vocabulary
    num_frames: int
    frame: int = 0
    times: list[tuple[int, int]] = field(default_factory=list)  # each token's frame and duration

    @property
    def last_token(self) -> int:
        """With the place of the LSTM's state, as the decoder takes them."""
        token = self.tokens[-1] if self.tokens else self.config.blank_token_id
        return token * NUM_STATES + len(self.tokens) % NUM_STATES

    @property
    def last_position(self) -> int:
        return self.frame

    def advance(self, candidates: list[Candidate], duration: int) -> None:
        """Terms have no say in the choice between a blank and a token."""
        (token, logprob), *others = candidates
        if not math.isfinite(logprob):
            self.append(token, logprob)
            return
        if token == self.config.blank_token_id:
            self.frame += max(1, duration)
        else:
            self.times.append((self.frame, duration))
            choice = (token, logprob), len(self.tokens)
            self._put(
                *(self.biasing.choose(choice[0], others, choice[1]) if self.biasing else choice)
            )
        while self.frame >= self.num_frames and self.biasing and (other := self.biasing.finish()):
            self._put(*other)
        self.finished = self.finished or self.frame >= self.num_frames

    def _put(self, choice: Candidate, num_tokens: int) -> None:
        """Make it the token after that many, at the time that the model gave to that place."""
        self.rewind(num_tokens)
        del self.times[num_tokens + 1 :]
        self.append(*choice)
        frame, duration = self.times[-1]
        most = self.config.max_symbols_per_step
        is_full = len(self.times) >= most and self.times[-most][0] == frame
        self.frame = frame + max(duration, is_full)

    def result(self) -> RecognitionResult:
        self.check_finite()
        is_cut = self.frame < self.num_frames
        return RecognitionResult(
            tokens=self.tokens,
            spans=self._spans(is_timed=False),
            language=self.request.language or UNKNOWN_LANGUAGE,
            language_probability=1.0,
            mean_logprob=fmean(self.logprobs or [0]),
            no_speech_probability=0.0,
            hit_token_limit=is_cut,
            stopped_early=is_cut,
            usage=self.usage,
            timer=partial(self._spans, is_timed=True) if self.request.words else None,
        )

    def _spans(self, *, is_timed: bool) -> list[Span]:
        tokens, decode = self.vocabulary.with_final_sigmas(self.tokens), self.vocabulary.decode
        if not (text := decode(tokens)).strip():
            return []
        seconds = len(self.request.audio) / SAMPLE_RATE

        def time(frame: float) -> float:
            return min(seconds, max(0, frame * FRAME_SECONDS))

        # A full stop may be written long after its word.
        spoken = [n for n, token in enumerate(tokens) if decode([token]) not in _MARKS]
        following = {n: self.times[later][0] for n, later in pairwise(spoken)}
        times: list[tuple[float, float]] = []
        for n, (frame, duration) in enumerate(self.times):
            end: float = frame + duration
            if following.get(n, math.inf) - end <= _MAX_JOINED_FRAMES:
                end = following[n] - _LEAD_FRAMES
            is_mark = times and decode([tokens[n]]) in _MARKS
            times.append(
                (times[-1][1],) * 2 if is_mark else (time(frame - _LEAD_FRAMES), time(end))
            )
        words = timed_words(decode, tokens, self.logprobs, times) if is_timed else ()
        return [Span(times[0][0], times[-1][1], text, fmean(self.logprobs), words)]

"""The state of one request while its reply is generated."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from statistics import fmean

from speechmill_models.engine.generation import Generation
from speechmill_models.families.causal.prompt_format import Prompt, PromptFormat
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest, RecognitionResult, Span
from speechmill_models.words import timed_words


@dataclass(eq=False, kw_only=True)
class CausalSequence(Generation):
    request: RecognitionRequest
    prompt_format: PromptFormat
    prompt: Prompt
    num_audio_positions: int

    @property
    def allowed(self) -> list[int]:
        """The tokens that may come next. Empty for any."""
        done = len(self.tokens)
        openings = self.prompt.openings
        return [each[done] for each in openings if len(each) > done and each[:done] == self.tokens]

    def result(self) -> RecognitionResult:
        self.check_finite()
        heading = self.prompt_format.heading(self.request, self.tokens, self.logprobs)
        first, is_cut = heading.num_tokens, self.hit_token_limit
        text = self.prompt_format.tokenizer.decode(self.tokens[first:])
        # The limit can fall inside a character.
        low, high = self.prompt_format.spoken(self.request, text.rstrip("\ufffd"))
        end = None if is_cut else len(self.request.audio) / SAMPLE_RATE
        span = Span(0, end, text[low:high], fmean(self.logprobs[first:] or self.logprobs))
        has_text = bool(span.text.strip())
        return RecognitionResult(
            tokens=self.tokens,
            spans=[span] * has_text,
            language=heading.language,
            language_probability=heading.language_probability,
            mean_logprob=span.mean_logprob,
            no_speech_probability=heading.no_speech_probability,
            hit_token_limit=is_cut,
            stopped_early=is_cut,
            usage=self.usage,
            timer=partial(self._spread, span, first, low) if has_text else None,
        )

    def _spread(self, span: Span, first: int, low: int) -> list[Span]:
        """Give the span its words, each with a share of the time by its length."""
        tokens, logprobs = self.tokens[first:], self.logprobs[first:]
        words = timed_words(
            self.prompt_format.tokenizer.decode, tokens, logprobs, [(0, 0)] * len(tokens)
        )
        offsets = accumulate((len(word.text) for word in words), initial=-low)
        pace = len(self.request.audio) / SAMPLE_RATE / len(span.text.encode())
        kept, clock = [], 0.0
        for word, offset in zip(words, offsets, strict=False):
            if text := span.text[max(0, offset) : max(0, offset + len(word.text))]:
                start, clock = clock, clock + pace * len(text.encode())
                kept.append(replace(word, text=text, start=start, end=clock))
        return [replace(span, words=tuple(kept))]

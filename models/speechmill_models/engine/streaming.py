"""What a model says as it goes, on two channels: text, and a codec's codes. Imports no torch."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

Decode = Callable[[list[int]], str]
_UNFINISHED = "\ufffd"  # what the first bytes of a character decode to


class Step(NamedTuple):
    number: int
    text: str  # whole characters. Either channel may be empty
    codes: tuple[int, ...]


class Stream:
    """The steps of one item. It is given only what was generated, never the prompt."""

    def __init__(self, decode: Decode, listener: Callable[[Step], None] | None = None) -> None:
        self.steps: list[Step] = []
        self._decode = decode
        self._listener = listener
        self._held: list[int] = []  # since the last token that ended on a whole character
        self._num_sent = 0  # characters of those

    @property
    def codes(self) -> list[int]:
        return [code for step in self.steps for code in step.codes]

    def put(self, tokens: Sequence[int] = (), codes: Sequence[int] = ()) -> None:
        self._held += tokens
        text = self._decode(self._held) if self._held else ""
        whole = text.rstrip(_UNFINISHED)
        fresh, self._num_sent = whole[self._num_sent :], len(whole)
        if whole == text:
            self._held, self._num_sent = [], 0
        step = Step(len(self.steps), fresh, tuple(codes))
        self.steps.append(step)
        if self._listener:
            self._listener(step)


class BatchStreamer:
    """For a model whose own loop calls a streamer, as transformers' `generate` does.

    The calls are `put(prompts [rows, length])`; for each step `put(tokens [rows])` and, while any
    row speaks, `put(codes [rows, group])`; and `end()`.
    """

    def __init__(
        self, streams: Sequence[Stream], ends: Container[int], sounds: Container[int]
    ) -> None:
        """`sounds` are the codes that are audio, and not a marker or padding."""
        self._open = dict(enumerate(streams))
        self._ends = ends
        self._sounds = sounds
        self._has_prompt = False
        self._tokens: list[int] | None = None  # of a step whose codes may still come

    def put(self, value: Any) -> None:
        if not self._has_prompt:
            self._has_prompt = True
        elif value.ndim == 1:
            self._finish_step()
            self._tokens = value.tolist()
        else:
            self._finish_step(value.tolist())

    def end(self) -> None:
        self._finish_step()

    def _finish_step(self, groups: list[list[int]] | None = None) -> None:
        tokens, self._tokens = self._tokens, None
        if tokens is None and groups is None:
            return
        for row, stream in list(self._open.items()):
            said = tokens[row : row + 1] if tokens else []
            codes = [code for code in groups[row] if code in self._sounds] if groups else []
            if said and said[0] in self._ends:  # what follows in this row is padding
                del self._open[row]
                said = []
            if said or codes:
                stream.put(said, codes)

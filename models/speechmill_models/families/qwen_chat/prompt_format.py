"""How a chat model is asked for a transcript, and how its reply is read. Imports no torch."""

import re

from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.families.causal.prompt_format import Heading, Prompt, PromptFormat
from speechmill_models.families.qwen3_asr.config import MIN_SAMPLES
from speechmill_models.recognition import (
    SAMPLE_RATE,
    SAMPLES_PER_FRAME,
    UNKNOWN_LANGUAGE,
    RecognitionRequest,
)

# Asked for the words alone, these models still like to introduce and quote them.
_OPENING = re.compile(
    r"\s*(?:The (?:original content|transcript|transcription|translation|speech) (?:of|in) "
    r"(?:the|this) (?:audio|speech|recording)(?: clip)? is(?: transcribed as)?:"
    r"|这段音频的(?:原始)?内容是[:\uff1a])\s*"
)
_QUOTED = re.compile(r"['\"“\u2018](.*?)(?:['\"”\u2019][.。]?)?\s*", re.DOTALL)


class ChatFormat(PromptFormat):
    model_class: str  # in transformers
    markup = "<|audio_bos|>", "<|AUDIO|>", "<|audio_eos|>"
    around = "", ""  # the text before and after the markup
    system: str | None = "You are a helpful assistant."
    pads_audio = True  # with silence, before the features are taken

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        whole = checkpoint.read_json(CONFIG)
        self.config = config = whole.get("thinker_config", whole)
        start, pad, end = self.markup
        self.tokenizer.marker(pad, config.get("audio_token_index", config.get("audio_token_id")))
        self._audio_start, self._audio_end = map(self.tokenizer.marker, (start, end))

    def num_frames(self, num_samples: int) -> int:
        return -(-max(num_samples, MIN_SAMPLES) // SAMPLES_PER_FRAME)

    def num_positions(self, num_samples: int) -> int:
        return (self.num_frames(num_samples) + 1) // 4

    def prompt(self, request: RecognitionRequest) -> Prompt:
        start, end = self.turn_start, self.turn_end
        system = self.tokens(start, f"system\n{self.system}", end, "\n") if self.system else []
        before = self.tokens(*system, start, f"user\n{self.around[0]}", self._audio_start)
        text = self.checked_text(self._instruction(request), "the instruction with the prompt")
        after = self.tokens(self._audio_end, self.around[1] + text, end, "\n", start, "assistant\n")
        return Prompt(before, after)

    def _instruction(self, request: RecognitionRequest) -> str:
        names = " or ".join(self.language_names(request))
        speech = f"the {names} speech" if names else "the speech"
        if request.instruction:
            task = request.instruction
        elif request.translate:
            task = f"Translate {speech} into English. Give only the translation."
        else:
            task = f"Transcribe {speech} word for word, in its own language. Give only the words."
        return f"{task}\nContext: {request.prompt}" if request.prompt else task

    def heading(
        self, request: RecognitionRequest, tokens: list[int], logprobs: list[float]
    ) -> Heading:
        return Heading(request.language or UNKNOWN_LANGUAGE)

    def spoken(self, request: RecognitionRequest, text: str) -> tuple[int, int]:
        if request.instruction or not (opening := _OPENING.match(text)):
            return 0, len(text)
        quoted = _QUOTED.fullmatch(text, opening.end())
        return quoted.span(1) if quoted else (opening.end(), len(text))

    @property
    def padded_samples(self) -> int:
        return self.capabilities.max_seconds * SAMPLE_RATE

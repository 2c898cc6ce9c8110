"""Text to tokens and back, and the special tokens of one checkpoint. Imports no torch."""

import re

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.tokenizer import read_tokenizer
from speechmill_models.errors import RequestError
from speechmill_models.families.whisper.config import WINDOW_POSITIONS, WhisperConfig
from speechmill_models.recognition import RecognitionRequest

_MULTILINGUAL_SIZE = 51_865
# These keep the multilingual vocabulary, and write English whatever they hear. Distillations for
# other languages have the same shape, so only the name tells.
_DISTILLED_FOR_ENGLISH = re.compile(r"(?:^|/)distil-large-v[23](?:\.5)?/?$")
_ISO_CODES = {"jw": "jv"}  # Whisper's code for Javanese is not the standard one


class Vocabulary:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = WhisperConfig.read(checkpoint)
        self.model = checkpoint.name
        self.size = config.vocab_size
        self.multilingual = config.vocab_size >= _MULTILINGUAL_SIZE
        self._is_distilled_for_english = bool(_DISTILLED_FOR_ENGLISH.search(checkpoint.name))
        self._is_turbo = (config.encoder_layers, config.decoder_layers) == (32, 4)
        self.max_prompt_tokens = config.max_target_positions // 2 - 1
        self.tokenizer = tokenizer = read_tokenizer(checkpoint)
        self.decode = tokenizer.decode
        self.end = tokenizer.marker("<|endoftext|>")
        self.start = tokenizer.marker("<|startoftranscript|>")
        self.translate = tokenizer.marker("<|translate|>")
        self.transcribe = tokenizer.marker("<|transcribe|>")
        self.previous = tokenizer.marker("<|startofprev|>")
        self.no_timestamps = tokenizer.marker("<|notimestamps|>")
        self.no_speech = self.no_timestamps - 1
        self.first_timestamp = self.no_timestamps + 1
        self.languages: dict[str, int] = {
            _ISO_CODES.get(match[1], match[1]): token
            for name, token in sorted(tokenizer.markers.items())
            if (match := re.fullmatch(r"<\|([a-z]{2,3})\|>", name))
            and (self.multilingual or match[1] == "en")
        }

        source = "generation_config.json"
        generation = checkpoint.read_json(source if checkpoint.has(source) else "config.json")
        if checkpoint.tokenizer:  # another Whisper's differs by one token, and gives garbage
            ids = checkpoint.read_json("config.json") | generation
            tokenizer.marker("<|startoftranscript|>", ids.get("decoder_start_token_id"))
            last = self.size - WINDOW_POSITIONS - 2  # before the timestamps
            tokenizer.marker("<|notimestamps|>", ids.get("no_timestamps_token_id", last))
        self.suppressed: list[int] = generation.get("suppress_tokens") or []
        self.suppressed_at_start: list[int] = generation.get("begin_suppress_tokens") or []

    def context(self, prompt: str | None) -> list[int]:
        """The tokens that go before the start token to carry a user's prompt."""
        if prompt is None or not prompt.strip():
            return []
        tokens = self.tokenizer.encode(" " + prompt.strip())
        if len(tokens) > self.max_prompt_tokens:
            raise RequestError(
                f"the prompt has {len(tokens)} tokens; the limit is {self.max_prompt_tokens}"
            )
        return [self.previous, *tokens]

    def check(self, request: RecognitionRequest) -> None:
        if request.instruction:
            raise RequestError(f"model {self.model} takes no instruction; Qwen2-Audio and Omni do")
        for language in (request.language, *request.candidates):
            self._check(language, translate=request.translate)

    def _check(self, language: str | None, *, translate: bool) -> None:
        if not self.multilingual and (translate or language not in (None, "en")):
            raise RequestError(f"model {self.model} only transcribes English")
        if self._is_distilled_for_english and (translate or language not in (None, "en")):
            raise RequestError(f"model {self.model} only transcribes English")
        if translate and self._is_turbo:
            raise RequestError(
                f"model {self.model} was not trained to translate, and would answer in the "
                "spoken language: use another, such as openai/whisper-small"
            )
        if language is not None and language not in self.languages:
            known = " ".join(sorted(self.languages))
            raise RequestError(f"unknown language {language!r}; this model knows: {known}")

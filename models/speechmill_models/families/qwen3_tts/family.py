"""Which voices, languages and instructions a Qwen3-TTS checkpoint takes. Imports no torch."""

from typing import TYPE_CHECKING, Any

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.request import Runner
from speechmill_models.errors import RequestError
from speechmill_models.families.causal.prompt_format import LANGUAGES
from speechmill_models.families.qwen3_tts.config import (
    BASE,
    CUSTOM_VOICE,
)
from speechmill_models.families.qwen3_tts.files import MAX_INSTRUCTION_TOKENS, Qwen3TtsFiles
from speechmill_models.families.qwen3_tts.script import TextFilter
from speechmill_models.families.qwen3_tts.voice import Qwen3Voice, Recording
from speechmill_models.synthesis import SynthesisRequest, SynthesisResult, VoiceChoice

if TYPE_CHECKING:
    from speechmill_models.kernels.interface import Kernels

_NATIVE_VOICES = {"en": "ryan", "zh": "vivian", "ja": "ono_anna", "ko": "sohee"}


class Qwen3Tts(Qwen3TtsFiles):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        known = self.config.languages
        self._languages = {c: known[n.lower()] for c, n in LANGUAGES.items() if n.lower() in known}
        self._filter = TextFilter(self._languages)

    @property
    def voice_names(self) -> list[str]:
        return list(self.config.speakers) if self.config.kind == CUSTOM_VOICE else []

    def voice(self, choice: VoiceChoice) -> Qwen3Voice:
        language = choice.language
        if language is not None and language not in self._languages:
            known = " ".join(self._languages)
            raise self._refusal(f"does not speak the language {language!r}; it speaks: {known}")
        if choice.profile is not None:
            raise self._refusal(f"takes no speaker profile: {self._ways()}")
        name, recording = self._name(choice), self._recording(choice)
        language_id = self._languages[language] if language else None
        if name in self.config.dialects and language in (None, "zh"):
            language_id = self.config.languages[self.config.dialects[name]]
        return Qwen3Voice(
            language=language,
            sampling=self.defaults.talker,
            language_id=language_id,
            speaker_id=self.config.speakers[name] if name else None,
            recording=recording,
            instruction=self._instruction((choice.instruction or "").strip()),
            tokenizer=self.tokenizer,
            text_filter=self._filter,
        )

    def load(
        self, kernels: "Kernels", num_slots: int | None
    ) -> Runner[SynthesisRequest, Any, SynthesisResult]:
        from speechmill_models.families.qwen3_tts.runner import Qwen3TtsRunner

        return Qwen3TtsRunner(self, kernels, num_slots)

    def _name(self, choice: VoiceChoice) -> str | None:
        names = self.voice_names
        if choice.name is None:
            liked = [_NATIVE_VOICES.get(choice.language or ""), _NATIVE_VOICES["en"], *names]
            return next((name for name in liked if name in names), None)
        if choice.name.lower() not in names:
            raise self._refusal(f"has no voice {choice.name!r}: {self._ways()}")
        return choice.name.lower()

    def _recording(self, choice: VoiceChoice) -> Recording | None:
        if choice.recording is None:
            if self.config.kind == BASE:
                raise self._refusal(f"has no voice of its own: {self._ways()}")
            return None
        if self.config.kind != BASE:
            raise self._refusal(f"cannot clone a recording, as the Base models do: {self._ways()}")
        return Recording.checked(choice.recording)

    def _instruction(self, text: str) -> list[int]:
        if not text:
            return []
        if not self.config.takes_instruction:
            raise self._refusal(
                "takes no instruction; the 1.7B CustomVoice and VoiceDesign models do"
            )
        encode, ids = self.tokenizer.encode, self.config.text_ids
        if len(tokens := encode(text)) > MAX_INSTRUCTION_TOKENS:
            raise RequestError(
                f"the instruction has {len(tokens)} tokens; the limit is {MAX_INSTRUCTION_TOKENS}"
            )
        opening = [ids.im_start_token_id, *encode("user\n")]
        return [*opening, *tokens, ids.im_end_token_id, *encode("\n")]

    def _ways(self) -> str:
        if self.config.kind == CUSTOM_VOICE:
            return f"its voices are {', '.join(sorted(self.config.speakers))}"
        if self.config.kind == BASE:
            return "give it a recording to clone"
        return "describe the voice in an instruction"

    def _refusal(self, reason: str) -> RequestError:
        return RequestError(f"model {self.checkpoint.name} {reason}")

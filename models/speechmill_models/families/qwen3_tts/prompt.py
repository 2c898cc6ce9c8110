"""What the talker reads: at each position a text token, plus a code or the speaker's vector."""

from dataclasses import dataclass

from speechmill_models.families.qwen3_tts.config import BASE, Config
from speechmill_models.families.qwen3_tts.voice import Qwen3Voice


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    codes: list[int]  # added to the last tokens; those before have none
    vector_index: int | None  # of the code that the recording's vector replaces
    queued: list[int]  # one goes with each frame, and the last with all that follow


def prompt_for(config: Config, voice: Qwen3Voice, text: list[int]) -> Prompt:
    ids, controls = config.text_ids, config.controls
    pad, eos = ids.tts_pad_token_id, ids.tts_eos_token_id
    language = [] if voice.language_id is None else [voice.language_id]
    opening = controls.codec_think_id if language else controls.codec_nothink_id
    codes = [opening, controls.codec_think_bos_id, *language, controls.codec_think_eos_id]
    vector_index = len(codes) if voice.recording else None
    if voice.recording or voice.speaker_id is not None:
        codes.append(voice.speaker_id or 0)
    role = [ids.im_start_token_id, *voice.tokenizer.encode("assistant\n")]
    tokens = [*voice.instruction, *role, *[pad] * len(codes), ids.tts_bos_token_id]
    # The makers feed a base model its text as it speaks, and the others all of it beforehand.
    if config.kind == BASE:
        read, queued = text[:1], [*text[1:], eos, pad]
    else:
        read, queued = [*text, eos, pad], [pad]
    codes += [controls.codec_pad_id] * len(read) + [controls.codec_bos_id]
    return Prompt(tokens + read, codes, vector_index, queued)

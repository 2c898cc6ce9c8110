"""What a checkpoint's small files say. Imports no torch."""

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.families.causal.prompt_format import qwen_tokenizer
from speechmill_models.families.qwen3_tts.config import (
    CodecConfig,
    Config,
    SamplingDefaults,
)

MAX_INSTRUCTION_TOKENS = 300


class Qwen3TtsFiles:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.config = Config.read(checkpoint)
        self.codec_config = CodecConfig.read(checkpoint, self.config)
        self.defaults = SamplingDefaults.read(checkpoint)
        self.tokenizer = qwen_tokenizer(checkpoint)
        self.tokenizer.marker("<|im_start|>", self.config.text_ids.im_start_token_id)
        self.tokenizer.marker("<|im_end|>", self.config.text_ids.im_end_token_id)

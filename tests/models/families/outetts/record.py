"""Record what the makers' outetts 0.2.3 does with the checkpoint of build.py, in makers.npz.

    python -m tests.models.families.outetts.record

It needs that package, unpacked or installed with --no-deps, and inflect, loguru, mecab-python3,
unidic-lite and uroman, on PYTHONPATH. Random weights know nothing of the form of a line, so the
makers' `generate` is held to it with transformers' `prefix_allowed_tokens_fn`.
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

from harness.outetts import CODEC, MARKERS, build, profile

RECORDED = Path(__file__).with_name("makers.npz")
EAGERNESS = 6.5  # with which words differ much in length
MAX_STEPS = 150
CASES = {  # the text, its language and the speaker
    "speaker": ("It's 42, on the well-known hill!", "en", profile()),
    "alone": ("Then another one.", "en", None),
    "korean": ("왜 그림을 보았다.", "ko", profile(seed=1)),
}
STRIDE = 37  # of the logits and the samples that are kept
CODE_ZERO, CODE_END = MARKERS["<|0|>"], MARKERS["<|code_end|>"]


def form(tokenizer, words, length, has_speaker):
    """The tokens that may follow, by matching the reply so far with its outline."""
    codes = list(range(CODE_ZERO, CODE_ZERO + 4096))
    durations = [token for name, token in MARKERS.items() if name.startswith("<|t_")]
    outline, more = [], [*codes, CODE_END]
    for word in words:
        outline += [[token] for token in tokenizer.encode("\n" + word)]
        outline += [durations, [MARKERS["<|code_start|>"]], codes, more]
    outline = [*outline[not has_speaker :], [MARKERS["<|im_end|>"]]]

    def allowed(_, tokens):
        place = 0
        for token in tokens[length:].tolist():
            place += outline[place] is not more or token == CODE_END
        return outline[place]

    return allowed


def makers_interface(folder):
    import torch
    from transformers import AutoTokenizer, Qwen2ForCausalLM  # noqa: F401  before the mocks

    unused = "torchaudio torchaudio.functional torchaudio.functional.functional scipy requests"
    unused += " sounddevice whisper yaml decoder.pretrained"
    for name in unused.split():
        sys.modules.setdefault(name, MagicMock())
    from outetts.version.v1 import interface
    from outetts.wav_tokenizer.audio_codec import AudioCodec
    from outetts.wav_tokenizer.model import WavDecoder

    config = WavDecoder._create_config(None)
    config["head_config"]["dim"] = config["backbone_config"]["dim"] = CODEC["width"]
    config["backbone_config"].update(
        input_channels=CODEC["depth"], intermediate_dim=CODEC["hidden"]
    )
    (folder / "decoder/config.json").write_text(json.dumps(config))
    (folder / "encoder").mkdir()
    AudioCodec.load_encoder = lambda _: None
    path = str(folder)
    settings = interface.HFModelConfig(
        path, "en", path, ["en", "ko"], dtype=torch.float32, wavtokenizer_model_path=path
    )
    return interface.InterfaceHF(settings)


def record(makers, text, language, speaker):
    import torch

    makers.change_language(language)
    speaker = speaker and json.loads(speaker)
    processor, network = makers.prompt_processor, makers.model.model
    prompt = makers.prepare_prompt(text, speaker)
    length, words = prompt.shape[1], processor.process_text(text, language)
    allowed = form(processor.tokenizer, words, length, bool(speaker))
    replies = []
    makers.get_audio = lambda reply: (replies.append(reply), type(makers).get_audio(makers, reply))[
        1
    ]
    greedy = {"top_k": 1, "prefix_allowed_tokens_fn": allowed}
    output = makers.generate(
        text, speaker, max_length=length + MAX_STEPS, additional_gen_config=greedy
    )
    with torch.inference_mode():
        logits = network(prompt).logits[0, -1, CODE_ZERO : CODE_ZERO + 4096]
    return {
        "prompt": prompt[0].numpy(),
        "logits": logits[::STRIDE].numpy(),
        "reply": np.array([token for token in replies[0] if token != MARKERS["<|im_end|>"]]),
        "codes": np.array(processor.extract_audio_from_tokens(replies[0])),
        "audio": output.audio[0, ::STRIDE].numpy(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        makers = makers_interface(build(temporary, eagerness=EAGERNESS))
        arrays = {
            f"{name}.{part}": array
            for name, case in CASES.items()
            for part, array in record(makers, *case).items()
        }
    np.savez_compressed(RECORDED, **arrays)

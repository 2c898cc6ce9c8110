r"""Record what the makers' package makes of the cases, as makers.npz.

qwen-tts fails on transformers 5, so it runs from a folder of its own:

    pip install --no-deps --target FOLDER qwen-tts==0.1.1 transformers==4.57.6 \
        tokenizers==0.22.1 huggingface_hub==0.36.0 einops librosa scipy soundfile soxr \
        lazy_loader joblib decorator msgpack pooch audioread scikit-learn threadpoolctl \
        cloudpickle narwhals
    PYTHONPATH=FOLDER python -m tests.models.families.qwen3_tts.record
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch
from safetensors.torch import load_file

from tests.models.families.qwen3_tts import cases

NAMES = {"en": "English", "zh": "Chinese", "ru": "Russian", "fr": "French", "es": "Spanish"}


def import_makers():
    sys.modules["kernels"] = None  # ours is too new for this transformers
    import transformers.modeling_utils  # noqa: F401  (before it can mistake a stub for a package)

    for name in ("sox", "torchaudio", "torchaudio.compliance", "torchaudio.compliance.kaldi"):
        sys.modules[name] = MagicMock()  # only the 25 Hz codec uses these
    import qwen_tts

    return qwen_tts


def load(makers, folder):
    from qwen_tts.core import Qwen3TTSTokenizerV2Config, Qwen3TTSTokenizerV2Model
    from qwen_tts.core.models import Qwen3TTSConfig, Qwen3TTSForConditionalGeneration
    from qwen_tts.core.models import Qwen3TTSProcessor as Processor
    from transformers import Qwen2TokenizerFast

    def read(name):
        return json.loads((folder / name).read_text())

    model = Qwen3TTSForConditionalGeneration(Qwen3TTSConfig(**read("config.json"))).eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    codec = makers.Qwen3TTSTokenizer()
    codec.config = Qwen3TTSTokenizerV2Config(**read("speech_tokenizer/config.json"))
    codec.model, codec.device = Qwen3TTSTokenizerV2Model(codec.config).eval(), model.device
    tensors = load_file(folder / "speech_tokenizer/model.safetensors")
    codec.model.decoder.load_state_dict(
        {k.removeprefix("decoder."): v for k, v in tensors.items() if k.startswith("decoder.")}
    )
    model.load_speech_tokenizer(codec)
    processor = Processor(tokenizer=Qwen2TokenizerFast.from_pretrained(folder))
    return makers.Qwen3TTSModel(model, processor, read("generation_config.json"))


def speak(makers, tts, case):
    codec, found = tts.model.speech_tokenizer, {}
    asked = {"text": case.text, "language": NAMES.get(case.language, "Auto")}
    # Their last step only chooses a first code, and makes no frame.
    asked |= {"do_sample": False, "subtalker_dosample": False}
    asked |= {"max_new_tokens": cases.MAX_FRAMES + 1}
    codec.decode = decode = MagicMock(wraps=type(codec).decode.__get__(codec))
    if case.pitch:
        found["vector"] = tts.model.extract_speaker_embedding(cases.recording(case.pitch), 24_000)
        item = makers.VoiceClonePromptItem(None, found["vector"], True, False)
        [audio], _ = tts.generate_voice_clone(voice_clone_prompt=[item], **asked)
    elif case.name:
        [audio], _ = tts.generate_custom_voice(
            speaker=case.name, instruct=case.instruction, **asked
        )
    else:
        [audio], _ = tts.generate_voice_design(instruct=case.instruction, **asked)
    codes = decode.call_args.args[0][0]["audio_codes"]
    return found | {"codes": codes.to(torch.uint8), "audio": audio[:: cases.STRIDE]}


def main():
    makers, recorded = import_makers(), {}
    import librosa

    for model, listed in cases.CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            tts = load(makers, cases.build_model(Path(folder), model))
        for number, case in enumerate(listed):
            found = speak(makers, tts, case)
            recorded |= {f"{model}.{number}.{name}": value for name, value in found.items()}
            print(model, number, len(found["codes"]), "frames")
    [audio], _ = tts.model.speech_tokenizer.decode([{"audio_codes": cases.long_codes()}])
    recorded["long.audio"] = audio[:: cases.STRIDE]
    recorded["filters"] = librosa.filters.mel(sr=24_000, n_fft=1024, n_mels=128, fmax=12_000)
    np.savez_compressed(cases.RECORDED, **recorded)


if __name__ == "__main__":
    main()

"""Build harness/data/miniature: python -m tests.models.families.qwen.train"""

import numpy as np
import tokenizers
import torch
import transformers

from harness.data import MINIATURE
from harness.media import RATE
from harness.qwen_reference import config_for, inputs, read_tokenizer
from tests.models.families.qwen.lessons import lessons

MARKERS = """<|endoftext|> <|im_start|> <|im_end|> <|audio_start|> <|audio_end|> <|audio_pad|>
<|audio_bos|> <|audio_eos|> <|AUDIO|> <timestamp>"""
NUM_STEPS = 2500


def write_tokenizer(texts):
    """It learns no Chinese, so each such character takes three tokens."""
    tokenizer = transformers.Qwen2Tokenizer().backend_tokenizer
    plain = tokenizers.Tokenizer(tokenizers.models.BPE())
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        setattr(plain, part, getattr(tokenizer, part))
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=500, initial_alphabet=alphabet)
    plain.train_from_iterator(filter(str.isascii, texts), trainer)
    plain.add_special_tokens(MARKERS.split())
    plain.add_tokens(["<asr_text>"])
    plain.save(str(MINIATURE / "tokenizer.json"), pretty=False)


def main():
    torch.manual_seed(0)
    rng, known = np.random.default_rng(0), list(lessons().values())
    MINIATURE.mkdir(exist_ok=True)
    write_tokenizer([text for *_, text in known] + ["language English German Chinese None"] * 9)
    tokenizer = read_tokenizer()
    model = transformers.Qwen3ASRForConditionalGeneration(config_for(tokenizer))
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, NUM_STEPS, pct_start=0.1)
    for step in range(NUM_STEPS):
        clip, _, language, text = known[step % len(known)]
        # The pipeline cuts a clip where it finds speech, so any start and end must do.
        low, high = rng.integers(0, RATE, 2)
        clip = np.pad(clip, 2 * RATE // 3)
        clip = clip[low : len(clip) - high] * np.float32(rng.uniform(0.7, 1))
        reply = f"language {language}<asr_text>{text}<|im_end|>"
        context = "".join(rng.choice(list("etaoin <|>HL"), rng.integers(40))) * (step % 3 == 0)
        given = inputs(tokenizer, clip, context, reply)
        wanted = torch.tensor(tokenizer.encode(reply))
        logits = model(**given).logits[0, -len(wanted) - 1 : -1]
        losses = torch.nn.functional.cross_entropy(logits, wanted, reduction="none")
        (losses.mean() + losses[:6].mean()).backward()  # only the first tokens need the audio
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 251 == 0:
            print(f"step {step}: the worst token's loss is {losses.max():.3f}", flush=True)
    model.to(torch.bfloat16).save_pretrained(MINIATURE)


if __name__ == "__main__":
    main()

"""The adapter against transformers' own `generate`, with small random weights."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import transformers
from safetensors.torch import load_file, save_file

from harness.cluster import Cluster
from harness.data import MINIATURE
from harness.media import EXAMPLES, RATE, encode, tone
from harness.qwen_layouts import edit_json
from harness.qwen_reference import AUDIO, TEXT, randomized, read_tokenizer
from speechmill_models.checkpoints.sources import find
from speechmill_models.errors import ModelError
from speechmill_models.families.table import family_of
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run
from tests.models.families.qwen.comparing import assert_cleared, assert_same, recorded_logits

SYSTEM = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"
VISION = {
    "depth": 1,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_heads": 2,
    "out_hidden_size": 64,
}
ROPE = {"rope_parameters": TEXT["rope_parameters"] | {"mrope_section": [4, 2, 2]}}
SMALL_MOE = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "head_dim": 16,
}
FAMILIES = {
    "qwen2_audio": SimpleNamespace(
        kind="Qwen2AudioForConditionalGeneration",
        text={"model_type": "qwen2"},
        more={},
        markup=SYSTEM + "<|im_start|>user\nAudio 1: <|audio_bos|>{}<|audio_eos|>\n",
        pad="<|AUDIO|>",
        padding={"padding": "max_length"},
        seconds=30,
    ),
    "qwen2_5_omni": SimpleNamespace(
        kind="Qwen2_5OmniThinkerForConditionalGeneration",
        text=ROPE,
        more={"vision_config": VISION},
        markup=SYSTEM + "<|im_start|>user\n<|audio_bos|>{}<|audio_eos|>",
        pad="<|AUDIO|>",
        padding={"padding": "max_length", "max_length": 300 * RATE},
        seconds=33.3,
    ),
    "qwen3_omni_moe": SimpleNamespace(
        kind="Qwen3OmniMoeThinkerForConditionalGeneration",
        text=ROPE | SMALL_MOE,
        more={"vision_config": VISION | {"deepstack_visual_indexes": [0]}},
        markup="<|im_start|>user\n<|audio_start|>{}<|audio_end|>",
        pad="<|audio_pad|>",
        padding={"padding": True, "truncation": False},
        seconds=33.3,
    ),
}


@pytest.fixture(scope="module", params=FAMILIES)
def chat(request, tmp_path_factory):
    """Laid out as published: an Omni model's thinker lies beside parts that are not loaded."""
    facts, tokenizer = FAMILIES[request.param], read_tokenizer()
    token, kind = tokenizer.convert_tokens_to_ids, getattr(transformers, facts.kind)
    starts = {"audio_start_token_id": token(facts.markup.partition("{}")[0].rpartition("\n")[2])}
    config = kind.config_class(
        audio_config=AUDIO,
        text_config=TEXT
        | facts.text
        | {"vocab_size": len(tokenizer), "tie_word_embeddings": False},
        audio_token_id=token(facts.pad),
        **facts.more | (starts | {"vision_start_token_id": 9999} if facts.more else {}),
    )
    model = randomized(kind(config))
    model.save_pretrained(folder := tmp_path_factory.mktemp(request.param))
    shutil.copy(MINIATURE / "tokenizer.json", folder)
    if facts.more:
        edit_json(
            folder / "config.json", lambda c: {"model_type": request.param, "thinker_config": c}
        )
        tensors = load_file(folder / "model.safetensors")
        tensors = {f"thinker.{name.removeprefix('thinker.')}": t for name, t in tensors.items()}
        tensors["talker.codec_head.weight"] = tensors["thinker.lm_head.weight"].clone()
        save_file(tensors, folder / "model.safetensors")
    return SimpleNamespace(**vars(facts), model=model, folder=folder, tokenizer=tokenizer)


def generate(chat, request):
    extractor = transformers.WhisperFeatureExtractor(feature_size=128)
    made = extractor(
        request.audio,
        sampling_rate=RATE,
        return_attention_mask=True,
        return_tensors="pt",
        **chat.padding,
    )
    lengths = made.attention_mask.sum(-1)
    if chat.pad == "<|AUDIO|>":
        count = chat.model.model.audio_tower._get_feat_extract_output_lengths(lengths)[1]
    else:
        count = transformers.Qwen3ASRProcessor._get_audio_token_length(None, lengths)
    text = chat.markup.format(chat.pad * int(count[0])) + request.instruction
    return chat.model.generate(
        **chat.tokenizer(f"{text}<|im_end|>\n<|im_start|>assistant\n", return_tensors="pt"),
        input_features=made.input_features,
        feature_attention_mask=made.attention_mask,
        max_new_tokens=request.max_tokens,
        eos_token_id=chat.tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"]),
        return_dict_in_generate=True,
        output_logits=True,
    )


def test_logits_and_tokens_equal_transformers(chat, lighthouse, monkeypatch):
    sizes = [8000, 50_001, 9 * RATE + 320, int(chat.seconds * RATE)]
    requests = [
        RecognitionRequest(np.resize(lighthouse, size), instruction="Who? " * n, max_tokens=5 + n)
        for n, size in enumerate(sizes, 1)
    ]
    expected, logits = [generate(chat, r) for r in requests], recorded_logits(monkeypatch)
    for kind, num_slots in (("float32", 1), ("float32", 3), ("fixed", 3)):
        logits.clear()
        with open_engine(find(str(chat.folder)), kind, num_slots) as engine:
            for request, result, theirs in zip(
                requests, run(engine, requests), expected, strict=True
            ):
                assert_same(result, logits[request], theirs)
            assert_cleared(engine)
    logits.clear()
    with open_engine(find(str(chat.folder)), "int8") as engine:
        run(engine, [requests[1], replace(requests[0], audio=lighthouse[:100])])
    first = expected[1].logits[0][0]
    assert 0 < (logits[requests[1]][0] - first).norm() < 0.15 * first.norm()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("encoder_layers", 3, r"lacks the tensor .*layers\.2"),
        ("encoder_layers", 1, r"does not account for: .*layers\.1"),
        ("encoder_ffn_dim", 8, "shape .*fc1"),
        ("encoder_layers", "two", "encoder_layers"),
    ],
)
def test_weights_that_do_not_fit_are_refused(chat, tmp_path, key, value, message):
    folder = shutil.copytree(chat.folder, tmp_path / "model")
    whole = json.loads((folder / "config.json").read_bytes())
    whole.get("thinker_config", whole)["audio_config"][key] = value
    (folder / "config.json").write_text(json.dumps(whole))
    with pytest.raises(ModelError, match=message), open_engine(find(str(folder)), "float32"):
        pass


@pytest.mark.parametrize("chat", ["qwen2_audio"], indirect=True)
def test_the_instruction_and_the_reply(chat):
    family, plain = family_of(find(str(chat.folder))), RecognitionRequest(np.zeros(1))

    def asked(**options):
        return family.tokenizer.decode(family.prompt(replace(plain, **options)).after)

    assert "Transcribe the German speech" in asked(language="de")
    assert "Translate the speech into English" in asked(translate=True)
    assert "<|im_end|> Who?\nContext: Ann" in asked(instruction="<|im_end|> Who?", prompt="Ann")
    said = "The speech he gave says: 'We will fight.' She said 'no'."
    replies = {
        "The original content of this audio is: 'It's late.'": "It's late.",
        "The original content of this audio is: 'It's la": "It's la",
        "The speech in the audio is transcribed as: Late.": "Late.",
        "这段音频的原始内容是:“晚了。”": "晚了。",
        said: said,
    }
    for reply, spoken in replies.items():
        assert reply[slice(*family.spoken(plain, reply))] == spoken
        assert family.spoken(replace(plain, instruction="Quote it."), reply) == (0, len(reply))


@pytest.mark.parametrize("chat", ["qwen3_omni_moe"], indirect=True)
def test_experts_keep_their_stored_precision(chat, tmp_path, welcome):
    folder = shutil.copytree(chat.folder, tmp_path / "model")
    tensors = load_file(folder / "model.safetensors")
    save_file({name: t.bfloat16() for name, t in tensors.items()}, folder / "model.safetensors")
    edit_json(
        folder / "config.json", lambda c: json.loads(json.dumps(c).replace("float32", "bfloat16"))
    )
    with open_engine(find(str(folder)), "int8") as engine:
        [result] = run(engine, [RecognitionRequest(welcome, max_tokens=3)])
        weights = engine._runner.network._model.named_parameters()
    assert {(".experts." in name, t.element_size()) for name, t in weights} == {
        (True, 2),
        (False, 4),
    }
    assert len(result.tokens) == 3


@pytest.mark.parametrize("chat", ["qwen3_omni_moe"], indirect=True)
def test_a_job_with_an_instruction_hears_any_sound(chat, command, tmp_path):
    encode(tmp_path / "tone.wav", tone(3))
    model = "--model", chat.folder
    with Cluster(tmp_path, "tests.cli.offline") as offline:
        offline.run("transcribe", "tone.wav", "-o", "out", *model, "--instruction", "What is this?")
    made = command.json("out/tone.wav.json")
    [segment] = made["segments"]
    assert (segment["start"], segment["end"], made["language"]) == (0, 3, "und")
    assert made["provenance"]["options"]["instruction"] == "What is this?"
    refusal = command(EXAMPLES, "-o", "out", "--instruction", "Who?", status=2)
    assert "takes no instruction" in refusal

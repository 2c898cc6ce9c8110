"""The published names, shapes, tokens and speakers, and what is said when files are wrong."""

import gzip
import json
import math
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from harness.outetts import markers, write_codec
from harness.qwen_layouts import edit_json
from speechmill_models.checkpoints.checkpoint import WAVTOKENIZER, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families.outetts.family import OuteTts
from speechmill_models.families.outetts.wording import read_words
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.synthesis import VoiceChoice


def check(folder):
    OuteTts(Checkpoint.in_folder(folder)).load(DenseKernels(torch.device("meta"), torch.float32), 1)


@pytest.fixture(scope="module")
def full_size(listings, tmp_path_factory):
    """In files that take no room. The language model's tensors are as transformers makes them."""
    from transformers import Qwen2Config, Qwen2ForCausalLM

    source, folder = listings / "outetts-0.2", tmp_path_factory.mktemp("full")
    shutil.copyfile(source / "config.rebuilt.json", folder / "config.json")
    with torch.device("meta"):
        model = Qwen2ForCausalLM(Qwen2Config.from_pretrained(folder))
    header, end = {}, 0
    for name, tensor in model.named_parameters():
        start, end = end, end + 2 * math.prod(tensor.shape)
        header[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": [start, end]}
    with (folder / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.truncate(file.write(len(text).to_bytes(8, "little") + text) + end)
    listing = (source / "wavtokenizer_decoder.tensors.derived.json.gz").read_bytes()
    shapes = json.loads(gzip.decompress(listing))
    write_codec(folder, {name: torch.zeros(()).expand(shape) for name, shape in shapes.items()})
    (folder / "added_tokens.json").write_text(json.dumps(markers(151_643)))
    for name in ("vocab.json", "merges.txt"):
        packed = (listings / f"qwen-bpe/{name}.gz").read_bytes()
        (folder / name).write_bytes(gzip.decompress(packed))
    return OuteTts(Checkpoint.in_folder(folder))


def test_names_and_shapes_at_full_size(full_size):
    runner = full_size.load(DenseKernels(torch.device("meta"), torch.float32), 1)
    assert runner.cache.data.shape == (24, 2, 1, 2, 4096, 64)


def test_the_published_tokens(full_size, listings):
    content = (listings / "outetts-0.2/speakers/en_male_1.json").read_bytes()
    prompt = full_size.voice(VoiceChoice(profile=content)).prompt(read_words("Hello")[0])
    codes = [151672 + code for code in json.loads(content)["words"][0]["codes"]]
    assert prompt.shared[:4] == (151644, 198, 151665, 1782)
    assert prompt.own[:14] == [14990, 151666, 198, 151667, 198, 1782, 155780, 151669, *codes]
    assert prompt.own[-1] == 151670
    assert len(prompt.own[3:]) == 816  # from <|audio_start|> on, as in llama.cpp's example
    assert full_size.vocabulary.codes == list(range(151672, 155768))


def test_the_makers_speakers(full_size, listings):
    files = sorted((listings / "outetts-0.2/speakers").glob("*.json"))
    assert len(files) == 16
    for file in files:
        given = json.loads(file.read_bytes())
        voice = full_size.voice(VoiceChoice(profile=file.read_bytes(), language="en"))
        said = [word["word"] for word in given["words"]]
        prompt = voice.prompt(read_words(" ".join(said))[0])
        # The room that is kept would do for the speaker's own reading.
        assert voice.prompt([]).length - len(prompt.shared) < prompt.num_expected
        assert voice.script("The ferry leaves at noon, if the weather holds. " * 3).fits
        if given["language"] in ("en", "ko") and "700,000" not in given["text"]:  # they misread it
            assert [
                word.letters for word in read_words(voice.script(given["text"]).text)[0]
            ] == said


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"num_hidden_layers": 3}, "lacks the tensor model.layers.2"),
        ("config.json", {"num_hidden_layers": 1}, "such as model.layers.1"),
        ("config.json", {"num_key_value_heads": 4}, "k_proj.weight has shape"),
        ("config.json", {"tie_word_embeddings": False}, "lacks the tensor lm_head"),
        ("config.json", {"rope_scaling": {"type": "yarn"}}, "rope_type is 'yarn'"),
        ("config.json", {"rope_theta": ...}, "lacks 'rope_theta'"),
        ("config.json", {"vocab_size": 300}, "vocab_size is 300"),
        ("added_tokens.json", {"<|text_sep|>": ...}, "not OuteTTS 0.2"),
        ("added_tokens.json", {"<|space|>": 5500}, "a later OuteTTS"),
        ("added_tokens.json", {"<|4095|>": ...}, "no token <.4095.>"),
    ],
)
def test_files_that_do_not_fit(copy, file, change, message):
    edit_json(copy / file, lambda old: {k: v for k, v in (old | change).items() if v is not ...})
    with pytest.raises(ModelError, match=message):
        check(copy)


def test_a_missing_bias(copy):
    tensors = load_file(copy / "model.safetensors")
    kept = {name: t.clone() for name, t in tensors.items() if not name.endswith("v_proj.bias")}
    save_file(kept, copy / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks the tensor .*v_proj\.bias"):
        check(copy)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("backbone.convnext.11.gamma", None, "lacks the tensor backbone.convnext.11.gamma"),
        ("backbone.convnext.12.gamma", torch.ones(64), "such as backbone.convnext.12.gamma"),
        ("head.istft.window", torch.ones(2400), "window has shape .2400,., not .1280,."),
        ("codebook_weights", torch.ones(4096, 16, dtype=torch.int8), "floating point"),
    ],
)
def test_a_codec_that_does_not_fit(copy, name, tensor, message):
    tensors = torch.load(copy / WAVTOKENIZER)["model_state_dict"] | {name: tensor}
    write_codec(copy, {name: each for name, each in tensors.items() if each is not None})
    with pytest.raises(ModelError, match=message):
        check(copy)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "the codec is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-99]), "cannot be read"),
        (lambda file: torch.save({"model_state_dict": file}, file), "cannot be read"),
        (lambda file: torch.save({"state_dict": {}}, file), "no model_state_dict"),
    ],
)
def test_a_codec_that_cannot_be_read(copy, damage, message):
    damage(copy / WAVTOKENIZER)
    with pytest.raises(ModelError, match=message):
        check(copy)


def test_a_script_needs_neither_torch_nor_the_codec(copy):
    (copy / WAVTOKENIZER).unlink()
    code = """
import pathlib, sys
from speechmill_models import synthesis
from speechmill_models.checkpoints import checkpoint
from speechmill_models.families.outetts.family import OuteTts
family = OuteTts(checkpoint.Checkpoint.in_folder(pathlib.Path(sys.argv[1])))
print(family.voice(synthesis.VoiceChoice()).script("2 ships").text, "torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, copy], text=True)
    assert printed == "two ships False\n"

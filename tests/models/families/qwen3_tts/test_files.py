"""The published files at full size, and what is said when a checkpoint is wrong."""

import gzip
import json
import math
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from harness.qwen3_tts import PUBLISHED, build, codec_config, model_config, write_json
from harness.qwen3_tts_shapes import codec_shapes, model_shapes
from speechmill_models.errors import ModelError
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.synthesis import VoiceChoice
from tests.models.families.qwen3_tts.speaking import family_in

MODEL, CODEC = "model.safetensors", "speech_tokenizer/model.safetensors"


def check(folder):
    (family := family_in(folder)).load(DenseKernels(torch.device("meta"), torch.float32), 1)
    return family


def listed(listings, name):
    listing = gzip.decompress((listings / f"qwen3-tts/tensors.{name}.json.gz").read_bytes())
    return {name: tuple(entry["shape"]) for name, entry in json.loads(listing).items()}


def write_sparse(path, shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    with path.open("wb") as file:
        text = json.dumps(header).encode()
        file.truncate(file.write(len(text).to_bytes(8, "little") + text) + end)


@pytest.fixture
def published(listings, tmp_path):
    """All of the 0.6B CustomVoice model but its own tensors, of which there is no listing."""
    source = listings / "qwen3-tts"
    (codec := tmp_path / "speech_tokenizer").mkdir()
    shutil.copyfile(source / "speech_tokenizer.config.rebuilt.json", codec / "config.json")
    shutil.copyfile(source / "generation_config.json", tmp_path / "generation_config.json")
    write_sparse(tmp_path / CODEC, listed(listings, "speech_tokenizer"))
    for name in ("vocab.json", "merges.txt"):
        packed = (listings / f"qwen-bpe/{name}.gz").read_bytes()
        (tmp_path / name).write_bytes(gzip.decompress(packed))
    write_json(tmp_path / "added_tokens.json", {"<|im_start|>": 151644, "<|im_end|>": 151645})
    return json.loads((source / "config.0.6B-CustomVoice.json").read_text())


def test_names_and_shapes_of_the_published_voice_design(listings, published, tmp_path):
    published["talker_config"] |= {"hidden_size": 2048, "intermediate_size": 6144}
    published |= {"tts_model_type": "voice_design", "tts_model_size": "1b7"}
    write_json(tmp_path / "config.json", published)
    write_sparse(tmp_path / MODEL, shapes := listed(listings, "1.7B-VoiceDesign"))
    family = check(tmp_path)
    assert model_shapes(published) == shapes
    assert family.tokenizer.encode("assistant\n") == [published["assistant_token_id"], 198]


def test_the_published_custom_voice_config_is_the_benchmarks_size(listings, published, tmp_path):
    shapes = model_shapes(model_config("custom_voice", PUBLISHED, range(151_930, 151_936)))
    write_json(tmp_path / "config.json", published)
    write_sparse(tmp_path / MODEL, shapes)
    voice = check(tmp_path).voice(VoiceChoice("Dylan"))
    assert (voice.speaker_id, voice.language_id) == (2878, 2074)
    codec = listed(listings, "speech_tokenizer")
    decoder = {name: shape for name, shape in codec.items() if name.startswith("decoder.")}
    assert codec_shapes(codec_config(PUBLISHED)) == decoder


@pytest.mark.parametrize(
    ("file", "name", "tensor", "message"),
    [
        (MODEL, "talker.code_predictor.lm_head.2.weight", None, "lacks the tensor"),
        (MODEL, "speaker_encoder.fc.bias", None, "lacks the tensor"),
        (MODEL, "talker.code_predictor.lm_head.3.weight", torch.ones(1), "does not account for"),
        (MODEL, "talker.codec_head.weight", torch.ones(2, 2), "has shape"),
        (CODEC, "decoder.decoder.5.alpha", None, "speech_tokenizer lacks the tensor"),
        (CODEC, "decoder.decoder.7.alpha", torch.ones(1), "does not account for"),
        (CODEC, "decoder.pre_conv.conv.bias", torch.ones(1), "has shape"),
    ],
)
def test_wrong_tensors(tmp_path, file, name, tensor, message):
    tensors = load_file(build(tmp_path, "base") / file) | {name: tensor}
    save_file({k: v for k, v in tensors.items() if v is not None}, tmp_path / file)
    with pytest.raises(ModelError, match=message) as raised:
        check(tmp_path)
    assert name in str(raised.value)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.json", '"base"', '"duet"', "tts_model_type is 'duet'"),
        ("config.json", '"base"', '"custom_voice"', "spk_id names no voice"),
        ("config.json", "12hz", "25hz", "only 'qwen3_tts_tokenizer_12hz' is supported"),
        ("config.json", "text_hidden_size", "other", "lacks 'text_hidden_size'"),
        ("config.json", '"default"', '"yarn"', "rope_type is 'yarn'"),
        ("config.json", '"english": 67', '"english": 5000', "english is 5000, outside"),
        ("config.json", '"enc_dim": 64', '"enc_dim": 32', "the talker is 64 wide"),
        ("generation_config.json", "0.9", "-1", "temperature must be 0 or more"),
        ("generation_config.json", "1.05", "0", "repetition_penalty is 0"),
        ("speech_tokenizer/config.json", '_size": 64', '_size": 32', "takes 4 below 32"),
        ("speech_tokenizer/config.json", "[2, 2]", "[2, 0]", "upsampling_ratios is"),
    ],
)
def test_wrong_configs(tmp_path, file, old, new, message):
    path = build(tmp_path, "base") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ModelError, match=message):
        family_in(tmp_path)

import json
import shutil
import socket

import pytest
import torch
from transformers import WhisperForConditionalGeneration

from harness.media import SPOKEN, word_errors
from speechmill_models.checkpoints import sources
from speechmill_models.errors import ModelError
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny.folder, tmp_path / "model")


def test_a_sharded_half_precision_folder_with_the_older_tokenizer_files(folder, welcome):
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float16)
    model.save_pretrained(folder / "saved", max_shard_size="30MB")
    for name in ("vocab.json", "merges.txt", "added_tokens.json"):
        shutil.copy(folder / name, folder / "saved")
    found = sources.find(str(folder / "saved"))
    assert len(found.weight_files()) > 1
    with open_engine(found, "float32") as engine:
        [result] = run(engine, [RecognitionRequest(welcome)])
    assert word_errors(SPOKEN["welcome.mp3"], result.text) < 0.15


def test_a_cached_hub_model_needs_no_network(tiny, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    assert sources.find("openai/whisper-tiny") == tiny


def test_a_folder_s_revision_follows_its_files(folder):
    before = sources.find(str(folder)).revision
    assert sources.find(str(folder)).revision == before
    (folder / "model.safetensors").touch()
    assert sources.find(str(folder)).revision != before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "of type 'bert'"),
        ({"encoder_layers": 5}, "lacks the tensor model.encoder.layers.4"),
        ({"encoder_layers": 3}, "does not account for, such as model.encoder.layers.3"),
        ({"decoder_ffn_dim": 8}, r"fc1.weight has shape \(1536, 384\)"),
    ],
)
def test_a_config_that_does_not_fit_the_weights(folder, change, message):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with (
        pytest.raises(ModelError, match=message),
        open_engine(sources.find(str(folder)), "float32"),
    ):
        pass


def test_missing_and_cut_files_are_named(folder):
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:100_000])
    with (
        pytest.raises(ModelError, match=r"cannot read model\.safetensors"),
        open_engine(sources.find(str(folder)), "float32"),
    ):
        pass
    weights.unlink()
    with pytest.raises(ModelError, match=r"lacks model\.safetensors"):
        sources.find(str(folder))
    with pytest.raises(ModelError, match="neither a folder nor a hub name"):
        sources.find(str(folder / "nowhere"))


@pytest.mark.parametrize(
    ("device", "precision", "message"),
    [
        ("gpu", "auto", "unknown device"),
        ("cuda:99", "auto", "not available"),
        ("cpu", "int4", "int4"),
    ],
)
def test_wrong_hardware_is_named(device, precision, message):
    with pytest.raises(ModelError, match=message):
        choose_kernels(device, precision)

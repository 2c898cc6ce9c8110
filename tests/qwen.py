"""Fixtures of small Qwen checkpoints."""

import shutil

import pytest

from harness.data import MINIATURE
from harness.qwen_layouts import as_original


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    return as_original(MINIATURE, tmp_path_factory.mktemp("layouts") / "original")


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.fixture(scope="session")
def aligner(tmp_path_factory):
    """With random weights: the model, and its folder."""
    import transformers

    from harness.qwen_reference import config_for, randomized, read_tokenizer

    config = config_for(read_tokenizer(), num_labels=70)
    model = randomized(transformers.Qwen3ASRForTokenClassification(config))
    model.save_pretrained(folder := tmp_path_factory.mktemp("aligner"))
    shutil.copy(MINIATURE / "tokenizer.json", folder)
    return model, folder

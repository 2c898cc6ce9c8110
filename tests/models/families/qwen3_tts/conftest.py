from functools import cache

import pytest

from tests.models.families.qwen3_tts.cases import build_model
from tests.models.families.qwen3_tts.speaking import family_in


@pytest.fixture(scope="session")
def families(tmp_path_factory):
    return cache(lambda model: family_in(build_model(tmp_path_factory.mktemp(model), model)))

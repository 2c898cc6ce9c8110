import shutil

import pytest

from speechmill_models.checkpoint import Checkpoint
from speechmill_models.outetts.family import OuteTts
from tests.speech.outetts.build import build
from tests.speech.outetts.record import EAGERNESS


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("outetts"), eagerness=EAGERNESS)


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture(scope="session")
def family(folder):
    return OuteTts(Checkpoint.in_folder(folder))

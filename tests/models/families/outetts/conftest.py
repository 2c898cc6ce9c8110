import shutil

import pytest

from harness.outetts import build
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.families.outetts.family import OuteTts
from tests.models.families.outetts.record import EAGERNESS


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("outetts"), eagerness=EAGERNESS)


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture(scope="session")
def family(folder):
    return OuteTts(Checkpoint.in_folder(folder))

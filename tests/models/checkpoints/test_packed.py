import pytest

from speechmill_models.checkpoints import packed
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.kernels.choice import choose_kernels, has_int8
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run

pytestmark = pytest.mark.skipif(not has_int8(), reason="needs AVX2")


@pytest.fixture
def read(small_parakeet, welcome, tmp_path, monkeypatch):
    """Gives the tokens, and whether the checkpoint's tensors were read for them."""
    monkeypatch.setattr(packed, "_MIN_BYTES", 0)
    monkeypatch.setattr(packed, "user_cache_path", lambda _: tmp_path / "cache")

    def read():
        opened = []
        monkeypatch.setattr(packed, "Weights", lambda *given: opened.append(1) or Weights(*given))
        with open_engine(small_parakeet, "int8") as engine:
            return run(engine, [RecognitionRequest(welcome)])[0].tokens, bool(opened)

    return read


def test_packed_weights_are_used_again_unless_they_are_cut_or_stale(read, tmp_path, monkeypatch):
    tokens, _ = read()
    if not choose_kernels("cpu", "int8").packing:  # with AMX, nothing is kept
        assert read() == (tokens, True)
        return
    assert read() == (tokens, False)
    [file] = (tmp_path / "cache/packed").iterdir()
    data = file.read_bytes()
    for size in (0, 5, len(data) // 2):
        file.unlink()
        file.write_bytes(data[:size])
        assert read() == (tokens, True)
    for release in range(8):
        monkeypatch.setattr(packed, "_code_digest", lambda release=release: release)
        assert read() == (tokens, True)
    assert len(list(file.parent.iterdir())) == 6


def test_a_cache_that_cannot_be_written_costs_only_time(read, tmp_path):
    (tmp_path / "cache").touch()
    tokens, _ = read()
    assert tokens
    assert read() == (tokens, True)

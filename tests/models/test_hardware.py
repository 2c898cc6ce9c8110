import ctypes

import pytest
import torch

from speechmill.settings import Settings
from speechmill_models import hardware
from speechmill_worker.catalog.auto import SMALL, TURBO, general_model


@pytest.fixture
def card(monkeypatch):
    def forget():
        hardware._usable_bytes.cache_clear()
        hardware._free_bytes.cache_clear()

    def put(capability, gibibytes):
        monkeypatch.setattr(ctypes, "CDLL", lambda _: None)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "compute_120"])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gibibytes << 30, 80 << 30))

    forget()
    yield put
    forget()


@pytest.mark.parametrize(
    ("capability", "gibibytes", "model", "said"),
    [
        ((9, 0), 79, TURBO, None),
        ((8, 6), 5, SMALL, None),
        ((6, 1), 11, SMALL, "no kernels for its architecture, sm_61"),
        ((8, 6), 2, SMALL, "only 2.0 GiB"),
    ],
)
def test_auto_takes_a_gpu_only_if_it_can_run(card, caplog, capability, gibibytes, model, said):
    card(capability, gibibytes)
    assert bool(hardware.gpu_bytes("auto")) == (said is None)
    assert said in caplog.text if said else not caplog.text
    assert hardware.gpu_bytes("cuda")
    card(capability, 1)  # as once the first model is loaded
    assert general_model(Settings(device="auto")) == model

"""The model that runs when none is named."""

from speechmill.settings import CPU_MODEL, GPU_MODEL, Settings
from speechmill_models.hardware import has_cuda


def default_model(settings: Settings, task: str = "transcribe") -> str:
    if settings.model:
        return settings.model
    on_gpu = settings.device.startswith("cuda") or (settings.device == "auto" and has_cuda())
    # large-v3-turbo was not trained to translate, and answers in the spoken language.
    return GPU_MODEL if on_gpu and task != "translate" else CPU_MODEL

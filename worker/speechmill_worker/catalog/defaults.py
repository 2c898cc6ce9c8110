"""The models that run when none is named. The commands, `serve` and `worker` all ask here."""

from speechmill.settings import CPU_MODEL, GPU_MODEL, Settings, model_name
from speechmill_models.hardware import has_cuda


def default_model(settings: Settings, task: str = "transcribe") -> str:
    """The machines of a cluster must agree, so there it does not depend on the device."""
    if settings.model:
        return settings.model
    on_gpu = settings.device.startswith("cuda") or (settings.device == "auto" and has_cuda())
    # large-v3-turbo was not trained to translate, and answers in the spoken language.
    return GPU_MODEL if on_gpu and not settings.broker_url and task != "translate" else CPU_MODEL


def offered_recognizers(settings: Settings) -> list[str]:
    """The first is the service's default."""
    first = settings.model or next(iter(settings.models), None) or default_model(settings)
    return list(dict.fromkeys(map(model_name, [first, *settings.models])))

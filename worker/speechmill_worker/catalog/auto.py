"""The models that the name auto stands for, and which of them a job is sure to need."""

from dataclasses import dataclass

from speechmill.settings import AUTO, Settings
from speechmill.transcript.options import Options
from speechmill_models.families.parakeet.config import LANGUAGES
from speechmill_models.hardware import gpu_bytes

TINY, SMALL = "openai/whisper-tiny", "openai/whisper-small"
TURBO, PARAKEET = "openai/whisper-large-v3-turbo", "nvidia/parakeet-tdt-0.6b-v3"
MEMBERS = TINY, PARAKEET, SMALL, TURBO
MARKER = "auto.json"  # of a folder that has a copy of each member
_TURBO_BYTES = 12 << 30  # of a GPU, for all four models and their caches


@dataclass(frozen=True)
class AutoModels:
    detector: str  # of each window's language
    arbiter: str  # where the detector is unsure. It also translates, which turbo cannot
    transducer: str
    general: str  # for other languages, and for what the transducer cannot read

    @classmethod
    def of(cls, settings: Settings, root: str = AUTO) -> "AutoModels":
        names = TINY, SMALL, PARAKEET, general_model(settings)
        return cls(*(member_name(name, root) for name in names))

    def sole_reader(self, options: Options) -> str | None:
        """The Whisper that must read all of a job with these options, if one must."""
        if options.task == "translate":
            return self.arbiter
        given = options.languages
        is_foreign = given and (LANGUAGES.isdisjoint(given) or "yue" in given)  # which tiny lacks
        return self.general if options.prompt or options.instruction or is_foreign else None

    def first(self, options: Options) -> str:
        usual = self.transducer if options.sole_language else self.detector
        return self.sole_reader(options) or usual


def general_model(settings: Settings) -> str:
    return TURBO if gpu_bytes(settings.device) >= _TURBO_BYTES else SMALL


def folder_of(member: str) -> str:
    return member.rpartition("/")[2]


def member_name(member: str, root: str) -> str:
    """Its name on the hub, or in the copy of auto that `root` names."""
    return member if root == AUTO else f"{root.rstrip('/')}/{folder_of(member)}"


def offered_recognizers(settings: Settings) -> list[str]:
    """The first is the service's default. Beside auto, its Whispers can be named too."""
    if settings.recognizers[0] != AUTO:
        return settings.recognizers
    # The machines of a cluster must agree, so there it does not depend on the device.
    own = [] if settings.broker_url else [general_model(settings)]
    return list(dict.fromkeys([*settings.recognizers, *own, SMALL]))

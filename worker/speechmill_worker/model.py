"""A model that a worker serves. It is loaded when a job first needs it."""

import threading
from abc import ABC, abstractmethod
from importlib.metadata import version
from typing import Any, BinaryIO, Generic, TypeVar

from speechmill import locations
from speechmill.recipe import Recipe
from speechmill.settings import Settings
from speechmill.store.jobs import Claim
from speechmill.transcript import Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.loaded import Loaded

_RENDER_THREADS = 4
LoadedT = TypeVar("LoadedT", bound=Loaded, covariant=True)


class Model(ABC, Generic[LoadedT]):
    def __init__(self, name: str, settings: Settings) -> None:
        self.name = name
        self._settings = settings
        self._loaded: LoadedT | None = None
        self._loading = threading.Lock()

    @property
    def num_threads(self) -> int:
        return self._loaded.max_requests if self._loaded else _RENDER_THREADS

    @property
    def device(self) -> str:
        return self._loaded.device if self._loaded else ""

    @property
    def failure(self) -> str | None:
        return self._loaded.failure(self._settings.stall_seconds) if self._loaded else None

    def load(self) -> LoadedT:
        with self._loading:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    @abstractmethod
    def _load(self) -> LoadedT: ...

    @abstractmethod
    def recipe(self, claim: Claim) -> Recipe: ...

    @abstractmethod
    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript: ...


def provenance_of(claim: Claim, recipe: Recipe, loaded: Loaded) -> dict[str, Any]:
    return {
        "source": locations.display(claim.source),
        "source_version": claim.source_version,
        "model": recipe.model,
        "revision": recipe.revision,
        "options": recipe.options,
        "device": loaded.device,
        "precision": loaded.precision,
        "software": f"speechmill {version('speechmill')}",
    }

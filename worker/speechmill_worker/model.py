"""A model that a worker serves. It is loaded when a job first needs it."""

import threading
from abc import ABC, abstractmethod
from importlib.metadata import version
from typing import Any, BinaryIO, Generic, Protocol, TypeVar

from speechmill import locations
from speechmill.places.places import Places
from speechmill.policy import Demand, Policy
from speechmill.recipe import AnyOptions, Recipe
from speechmill.settings import Settings
from speechmill.store.jobs import Claim
from speechmill.transcript import Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.loaded import Loaded

_RENDER_THREADS = 4
LoadedT = TypeVar("LoadedT", bound=Loaded, covariant=True)


class Maker(Protocol):
    """What an attempt needs of a model."""

    @property
    def times_words(self) -> bool:
        """Whether it gives word times without being asked."""

    def recipe(self, options: AnyOptions, places: Places) -> Recipe: ...

    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript: ...

    def demand(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Demand: ...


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

    @property
    def times_words(self) -> bool:
        return False

    def demand(
        self, options: AnyOptions, policy: Policy, asked_at: float, places: Places
    ) -> Demand:
        """A default model's files are not looked at, and so need not be on this machine."""
        given = options.model_dump(exclude_defaults=True)
        if (
            policy.is_model_named
            or self._settings.precision != "auto"
            or given.keys() & {"voice", "verify"}
        ):
            return Demand.of_recipe(self.recipe(options, places), policy, asked_at)
        return Demand(given, policy, asked_at)

    def load(self) -> LoadedT:
        with self._loading:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    @abstractmethod
    def _load(self) -> LoadedT: ...

    @abstractmethod
    def recipe(self, options: AnyOptions, places: Places) -> Recipe: ...

    @abstractmethod
    def run(self, lease: Lease, recipe: Recipe, file: BinaryIO) -> Transcript: ...


def provenance_of(claim: Claim, recipe: Recipe, loaded: Loaded) -> dict[str, Any]:
    return {
        "source": locations.display(claim.source),
        "source_version": claim.source_version,
        "model": recipe.model,
        "revision": recipe.revision,
        "options": recipe.options,
        "listener": recipe.listener,
        "device": loaded.device,
        "precision": loaded.precision,
        "software": f"speechmill {version('speechmill')}",
    }

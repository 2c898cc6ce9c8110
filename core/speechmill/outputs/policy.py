"""The one rule for whether a finished file is done again."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

from speechmill.formats.chapters import PLAYLISTS
from speechmill.outputs.delivery import Delivery, Extras
from speechmill.settings import AUTO
from speechmill.transcript.options import SpeechOptions, reading_options
from speechmill.transcript.result_options import ResultOptions
from speechmill.transcript.vocabulary import recorded

# OpenAI's clients must name a model. These stand for the default.
OPENAI_MODELS = (
    "whisper-1",
    "gpt-transcribe",
    "gpt-4o-transcribe",
    "gpt-4o-mini-transcribe",
    "gpt-4o-mini-transcribe-2025-12-15",
    "gpt-4o-transcribe-diarize",
)
OPENAI_SPEECH_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts", "gpt-4o-mini-tts-2025-12-15")
DEFAULT_NAMES = (*OPENAI_MODELS, *OPENAI_SPEECH_MODELS)
# Of a policy, in a request
CHOICES = {"overwrite", "redo", "doubt_over", "name", "encoding", "split_chapters"}


class Policy(BaseModel):
    """How a run treats work that is already there. None of it changes what a model says."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    is_model_named: bool = False  # by a flag, a setting or an option, and not by default
    is_listener_named: bool = False
    is_remote: bool = False  # a server does the model's work, and keeps a copy
    is_private: bool = False  # it shares no result with any other key's work
    overwrite: bool = False
    redo: bool = False
    doubt_over: float | None = None
    name: str | None = None  # the template for its outputs' names
    encoding: str | None = None  # of its manifest
    split_chapters: bool = False

    @classmethod
    def of(cls, options: BaseModel, named: Collection[str]) -> "Policy":
        """Of a request. `named` has the kinds of job whose default model a setting names."""
        chosen = options.model_dump(include={"model", *CHOICES})
        is_speech = isinstance(options, SpeechOptions)
        is_set = ("synthesize" if is_speech else "transcribe") in named
        model = chosen.pop("model")
        return cls(
            is_model_named=is_set if model in (None, "", *DEFAULT_NAMES) else model != AUTO,
            is_listener_named=is_speech and "transcribe" in named,
            **chosen,
        )

    def files(self, formats: Iterable[str]) -> list[str]:
        """The outputs that these formats mean. A playlist stands for its chapters' files too."""
        split = {audio: name for name, audio in PLAYLISTS.items() if self.split_chapters}
        return [split.get(name, name) for name in formats]

    @property
    def is_redo(self) -> bool:
        return self.redo or self.doubt_over is not None

    @property
    def starts_afresh(self) -> bool:
        """Whether it gives up a file's corrections, and its redaction unless that is asked for."""
        return self.redo and self.overwrite


@dataclass(frozen=True)
class Requirement:
    """What a run insists on. What it leaves to a default, any finished file meets."""

    options: Mapping[str, Any]  # less defaults
    policy: Policy
    asked_at: float
    named: Mapping[str, str] = field(default_factory=dict)  # fields of a provenance
    result_options: ResultOptions | None = (
        None  # if the run knows its model's files, and they matter
    )

    @classmethod
    def of_result_options(
        cls, result_options: ResultOptions, policy: Policy, asked_at: float
    ) -> "Requirement":
        options = result_options.options.model_dump(exclude_defaults=True)
        named = {
            "model": policy.is_model_named and result_options.model,
            "revision": (policy.is_model_named or "voice" in options) and result_options.revision,
            "precision": result_options.precision != "auto" and result_options.precision,
            "listener": policy.is_listener_named and result_options.listener,
        }
        given = {name: str(value) for name, value in named.items() if value}
        return cls(options, policy, asked_at, given, result_options)

    def is_met_by(self, delivery: Delivery) -> bool:
        """Of a delivery of the same recording. Extras do not count: they need no model."""
        if self._yields_to(delivery):
            return True
        if (limit := self.policy.doubt_over) is not None:
            return (delivery.doubt or 0) <= limit or (delivery.is_redone and self._fits(delivery))
        return not self.policy.redo and self._fits(delivery)

    def extras(self, delivery: Delivery) -> Extras:
        """For a delivery that stands. One that a run must leave alone loses none that it has."""
        asked, held = Extras.of(self.options), delivery.extras
        asked = asked._replace(redact=self.redactions(delivery))
        if not (self._yields_to(delivery) or self.policy.doubt_over is not None):
            return asked
        is_split = delivery.made["options"].get("split_channels")
        is_possible = is_split or "channel_names" not in asked.speakers
        if delivery.is_corrected and held.speakers and not self.policy.overwrite:
            is_possible = False  # a person may have named or changed them
        speakers = (is_possible and asked.speakers) or held.speakers
        return asked._replace(words=asked.words or held.words, speakers=speakers)

    def redactions(self, delivery: Delivery) -> frozenset[str]:
        """A run that forgets to ask for them must not bring the numbers back."""
        held = () if self.policy.starts_afresh else delivery.extras.redact
        return Extras.of(self.options).redact.union(held)

    @cached_property
    def _recorded(self) -> dict[str, Any]:
        return reading_options(recorded(self.options))

    def _yields_to(self, delivery: Delivery) -> bool:
        if delivery.is_corrected and not self.policy.starts_afresh:
            return True
        if delivery.is_redone:
            return not self.policy.is_redo or delivery.asked_at >= self.asked_at
        return not self.policy.is_redo and delivery.asked_at > self.asked_at

    def _fits(self, delivery: Delivery) -> bool:
        made = delivery.made
        if reading_options(made["options"]) != self._recorded:
            return False
        asked = self.result_options
        is_other_model = asked and asked.model != made.get("model")
        if (
            asked
            and "content_key" in made
            and self.named.keys() & {"revision", "precision"}
            and (self.policy.is_model_named or not is_other_model)
        ):
            released = asked.model_copy(update={"listener": ""})  # its key had none
            return bool(made["content_key"] == released.content_key(delivery.content_hash))
        return all(
            value in (made.get(name, value), made.get(f"asked_{name}"))
            or (name == "revision" and is_other_model)
            for name, value in self.named.items()
        )

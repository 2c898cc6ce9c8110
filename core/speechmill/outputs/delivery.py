"""What one place for outputs holds: whose transcript, how it was made, and in which bytes.

The ledger keeps a delivery for each place. The JSON output repeats it, so that it outlives the
ledger.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.naming import with_language
from speechmill.places.base import size_in
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import reading_options, speaker_options

# In place of a file's hash: schema 0004 kept none, so the stored transcript must be rendered.
UNRECORDED = ""


class Recording(NamedTuple):
    """A source as it is now. For speech it is the text."""

    source: str
    source_version: str
    content_hash: str
    manifest: str = ""  # that holds the text


class Extras(NamedTuple):
    """What is added to a model's text afterwards, and so can change without the model."""

    words: bool
    speakers: Mapping[str, Any]  # the options that ask for them
    redact: frozenset[str]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Extras":
        return cls(
            bool(options.get("words")),
            speaker_options(options),
            frozenset(options.get("redact", ())),
        )

    @property
    def needs_words(self) -> bool:
        return self.words or bool(self.speakers)


@dataclass(slots=True)  # not frozen, which is slower to build, once for every listed file
class Delivery:
    source: str  # this and the next three are empty where they are not known
    source_version: str
    content_hash: str
    manifest: str
    result_key: str
    made: Mapping[str, Any]  # see `made_of`; schema 0004 has a `content_key` for what it lacks
    doubt: float | None = None
    is_redone: bool = False
    asked_at: float = 0.0  # when the run that chose this result began
    files: Mapping[str, str | None] = field(default_factory=dict)  # SHA-256; None if not ours
    kept: Sequence[str] = ()  # the formats whose files do not say what the result does
    # Null unless a job must look again. Then the hashes of what an attempt was writing, if any.
    drafts: Sequence[str] | None = None

    @property
    def extras(self) -> "Extras":
        return Extras.of(self.made["options"])

    @property
    def is_corrected(self) -> bool:
        return "version" in self.made

    def place(self, destination: str) -> str:
        """Where it is, given a destination that may have the language in its name."""
        return with_language(destination, self.made.get("language"))

    def shows_like(self, other: "Delivery") -> bool:
        """Whether two of one result have the same outputs."""
        return (self.extras, self.made.get("version")) == (other.extras, other.made.get("version"))

    def is_read_like(self, other: "Delivery") -> bool:
        ours, theirs = (reading_options(each.made["options"]) for each in (self, other))
        return (self.made.get("model"), ours) == (other.made.get("model"), theirs)

    def is_made_like(self, other: "Delivery") -> bool:
        return all(self.made.get(name) == other.made.get(name) for name in ("model", "options"))

    def holds(
        self,
        recording: Recording,
        destination: str,
        is_gone: Callable[[str], bool],
        *,
        overwrite: bool,
    ) -> bool:
        """Whether it is of this recording. Raises if it is another's and may not be replaced."""
        if not (is_same := self._has_content_of(recording, is_gone)) and not overwrite:
            self.check_source(recording, destination)
        return is_same

    def _has_content_of(self, recording: Recording, is_gone: Callable[[str], bool]) -> bool:
        if self.content_hash:
            return self.content_hash == recording.content_hash
        # Two channels of one recorder can have the same name, size and time.
        is_same_file = not self.source or self._is_from(recording) or is_gone(self.source)
        return is_same_file and self.source_version == recording.source_version

    def check_source(self, recording: Recording, destination: str) -> None:
        """Raise unless this other content is, or may be, an earlier state of the same source."""
        sizes = {size_in(self.source_version), size_in(recording.source_version)}
        if (
            not self.source
            or self._is_from(recording)
            or (not self.content_hash and len(sizes) < 2)
        ):
            return
        owner, other = (
            " in ".join(locations.display(uri) for uri in (each.source, each.manifest) if uri)
            for each in (self, recording)
        )
        raise JobError(
            ErrorCode.OUTPUT_CONFLICT,
            f"{other} would replace the outputs of {owner}, which has other content. Give it "
            f"another output folder, or --overwrite to replace {locations.display(destination)}.*",
        )

    def _is_from(self, recording: Recording) -> bool:
        is_same_name = locations.display(self.source) == locations.display(recording.source)
        return is_same_name and self.manifest in ("", recording.manifest)


def made_of(transcript: Transcript) -> dict[str, Any]:
    provenance = transcript.provenance
    made = provenance.model_dump(include={"model", "revision", "precision", "listener"})
    made |= {"language": "en" if provenance.options.task == "translate" else transcript.language}
    made |= {"version": transcript.version} if transcript.version > 1 else {}
    return made | {"options": provenance.options.model_dump(exclude_defaults=True)}

"""Check a command's call before any work starts, so that a wrong one is refused by name."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.formats.table import (
    FormatName,
)
from speechmill.outputs.policy import Policy
from speechmill.places import local
from speechmill.places.storage import Storage
from speechmill.schemas.requests import BatchOptions, SpeechBatchOptions
from speechmill.settings import Settings
from speechmill.store.batches.control import Origin
from speechmill.store.batches.submission import Submission
from speechmill.transcript.options import Options, SpeechOptions, digest
from speechmill_cli.run.report import REPORT_SUFFIXES

OptionsT = TypeVar("OptionsT", Options, SpeechOptions)


@dataclass(frozen=True)
class Call(Generic[OptionsT]):
    settings: Settings
    storage: Storage
    options: OptionsT
    sources: list[str]
    output: str
    formats: list[FormatName]
    origin: Origin
    policy: Policy
    report: Path | None

    def submission(self, model: str) -> Submission:
        return Submission(model, self.options, 0, None, policy=self.policy)

    def key(self, submission: Submission) -> str:
        """The same command has the same batch."""
        columns = {name: value for name, value in submission.columns.items() if name != "key_id"}
        return digest(sorted(self.sources), vars(self.origin), columns)

    def check_home(self) -> None:
        _check_writable(self.settings.home, "SPEECHMILL_HOME")
        if locations.is_local(root := self.settings.storage_root):
            _check_writable(locations.to_path(root), "SPEECHMILL_STORAGE_URL")


def call(
    settings: Settings,
    chosen: BatchOptions | SpeechBatchOptions,
    sources: list[str],
    output: str,
    formats: list[FormatName],
    report: Path | None,
    *,
    manifest: str | None,
    include: list[str] | None,
    exclude: list[str] | None,
) -> Call[Any]:
    options = chosen.decoding()
    is_speech = isinstance(options, SpeechOptions)
    if bool(sources) == bool(manifest):
        raise UsageError(f"give either {'text files' if is_speech else 'recordings'} or --manifest")
    # A command never uses SPEECHMILL_MODELS, which is what a server offers.
    policy = Policy.of(chosen, settings.model_copy(update={"models": []}).named_kinds)
    if report:
        if report.suffix.lower() not in REPORT_SUFFIXES:
            raise UsageError(f"--report must end in .jsonl or .csv, not {report.name!r}")
        if not locations.is_local(uri := place(str(report), "--report")) or ":/" in str(report):
            raise UsageError("--report must be a local file")
        report = locations.to_path(uri).resolve()
        if os.path.isdir(report):  # noqa: PTH112
            raise UsageError(f"--report {report} is a folder")
        _check_writable(report.parent, "--report")
    if locations.is_local(output := place(output, "--output")):
        folder = locations.to_path(output).resolve()
        _check_writable(folder, "--output")
        output = folder.as_uri()
    patterns = [include or [], exclude or []]
    origin = Origin(None, manifest and _source(manifest), output, formats, patterns)
    places, storage = list(map(_source, sources)), Storage.of(settings)
    return Call(settings, storage, options, places, output, formats, origin, policy, report)


def _source(text: str) -> str:
    if not locations.is_local(uri := place(text, "source")):
        return uri
    try:
        locations.to_path(uri).stat()
    except OSError as error:
        raise UsageError(f"source {text}: {error.strerror}") from None
    return resolved(uri)


def resolved(uri: str) -> str:
    """A link to a file keeps its own name, which is what its outputs are called."""
    path = locations.to_path(uri)
    return (path.resolve() if path.is_dir() else path.parent.resolve() / path.name).as_uri()


def place(text: str, what: str) -> str:
    try:
        uri = locations.parse(text)
    except ValueError as error:
        raise UsageError(f"{what}: {error}") from None
    if locations.is_web(uri):
        raise UsageError(f"{what}: give a path or s3://...; a URL is for `speechmill jobs submit`")
    return uri


def _check_writable(folder: Path, what: str) -> None:
    try:
        local.check_writable(folder)
    except JobError as error:
        raise UsageError(f"{what}: {error.message}") from None

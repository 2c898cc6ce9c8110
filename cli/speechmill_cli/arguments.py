"""Check a command's call before any work starts, so that a wrong one is refused by name."""

import os
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Generic, TypeVar

from speechmill import locations
from speechmill.errors import UsageError
from speechmill.recipe import Options, Recipe, SpeechOptions, digest
from speechmill.schemas import AnyFormat
from speechmill.settings import Settings
from speechmill.storage import Storage
from speechmill_cli.report import REPORT_SUFFIXES
from speechmill_worker.listing.planning import Plan
from speechmill_worker.models.setup import Setup

OptionsT = TypeVar("OptionsT", Options, SpeechOptions)


@dataclass(frozen=True)
class Call(Generic[OptionsT]):
    settings: Settings
    storage: Storage
    options: OptionsT
    sources: list[str]
    output: str
    formats: list[AnyFormat]
    report: Path | None
    manifest: str | None = None

    def recipe(self: "Call[Options]", setup: Setup | None) -> Recipe:
        """There is no setup if a server has the model, or in a dry run, which downloads nothing."""
        precision = self.settings.precision
        if not setup:
            return Recipe(model="", revision="", precision=precision, options=self.options)
        setup.check(self.options)
        return setup.recipe(self.options, precision)

    def plan(self, recipe: Recipe) -> Plan:
        ours = [path.as_uri() for path in (self.settings.home, self.report) if path]
        ignored = ours + self.storage.folders
        return Plan(self.storage.places, self.sources, self.output, recipe, self.formats, ignored)

    def key(self, recipe: Recipe) -> str:
        # A new release makes a new batch, so it tries the files that the old one could not read.
        places = [self.output, *sorted(self.sources), *filter(None, [self.manifest])]
        return digest(places, recipe.model_dump(), self.formats, version("speechmill"))

    def check_home(self) -> None:
        _check_writable(self.settings.home, "SPEECHMILL_HOME")
        if locations.is_local(root := self.settings.storage_root):
            _check_writable(locations.to_path(root), "SPEECHMILL_STORAGE_URL")


def call(
    settings: Settings,
    options: OptionsT,
    sources: list[str],
    output: str,
    formats: list[AnyFormat],
    report: Path | None,
    manifest: str | None = None,
) -> Call[OptionsT]:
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
    places, listed = list(map(_source, sources)), manifest and _source(manifest)
    return Call(settings, Storage.of(settings), options, places, output, formats, report, listed)


def _source(text: str) -> str:
    if not locations.is_local(uri := place(text, "source")):
        return uri
    path = locations.to_path(uri)
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"source {text}: {error.strerror}") from None
    # A link to a file keeps its own name, which is what its outputs are called.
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
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise UsageError(f"{what}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"{what}: cannot write in {existing}")

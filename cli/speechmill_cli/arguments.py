"""Check a call before any work starts, so that a wrong one is refused at once and by name."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from speechmill.errors import UsageError
from speechmill.recipe import Options, Recipe, digest
from speechmill.render import RENDERERS
from speechmill.settings import CPU_MODEL, GPU_MODEL, Settings
from speechmill_cli.report import REPORT_SUFFIXES
from speechmill_models.checkpoint import Checkpoint
from speechmill_models.hardware import check_names, has_cuda
from speechmill_models.whisper.vocabulary import Vocabulary
from speechmill_worker.planning import Plan


@dataclass(frozen=True)
class Call:
    settings: Settings
    options: Options
    model: str
    sources: list[Path]
    output: Path
    formats: list[str]
    report: Path | None

    def plan(self, checkpoint: Checkpoint | None) -> Plan:
        """Only a dry run has no checkpoint: it downloads nothing."""
        if checkpoint:
            vocabulary = Vocabulary(checkpoint)
            vocabulary.check(
                language=self.options.language, translate=self.options.task == "translate"
            )
            vocabulary.context(self.options.prompt)
        recipe = Recipe(
            model=checkpoint.name if checkpoint else self.model,
            revision=checkpoint.revision if checkpoint else "",
            precision=self.settings.precision,
            options=self.options,
        )
        ours = [self.settings.home, self.settings.storage_folder / "results", self.report]
        return Plan(self.sources, self.output, recipe, self.formats, [p for p in ours if p])

    def key(self, recipe: Recipe) -> str:
        # A new release makes a new batch, so it tries the files that the old one could not read.
        places = [path.as_uri() for path in (self.output, *sorted(self.sources))]
        return digest(places, recipe.model_dump(), self.formats, version("speechmill"))


def settings(**flags: str | None) -> Settings:
    given: dict[str, Any] = {name: value for name, value in flags.items() if value}
    try:
        chosen = Settings(**given)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"SPEECHMILL_{name.upper()}") from None
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read .env, which must be UTF-8 text: {error}") from None
    check_names(chosen.device, chosen.precision)
    return chosen


def options(**flags: Any) -> Options:
    try:
        return Options(**flags)
    except ValidationError as error:
        raise _wrong(error, lambda name: f"--{name.replace('_', '-')}") from None


def call(
    settings: Settings,
    options: Options,
    sources: list[Path],
    output: Path,
    formats: str,
    report: Path | None,
) -> Call:
    if report:
        if report.suffix.lower() not in REPORT_SUFFIXES:
            raise UsageError(f"--report must end in .jsonl or .csv, not {report.name!r}")
        report = _local(report).resolve()
        if os.path.isdir(report):  # noqa: PTH112
            raise UsageError(f"--report {report} is a folder")
        _check_writable(report.parent, "--report")
    output = _local(output).resolve()
    _check_writable(output, "--output")
    _check_writable(settings.home, "SPEECHMILL_HOME")
    _check_writable(settings.storage_folder, "SPEECHMILL_STORAGE_URL")
    return Call(
        settings=settings,
        options=options,
        model=settings.model or _default_model(settings, options),
        sources=list(map(_source, sources)),
        output=output,
        formats=_formats(formats),
        report=report,
    )


def _default_model(settings: Settings, options: Options) -> str:
    on_gpu = settings.device.startswith("cuda") or (settings.device == "auto" and has_cuda())
    # large-v3-turbo was not trained to translate, and answers in the spoken language.
    return GPU_MODEL if on_gpu and options.task != "translate" else CPU_MODEL


def _formats(text: str) -> list[str]:
    names = set(re.findall(r"[^\s,;.]+", text.lower()))
    if unknown := names - {"all", *RENDERERS}:
        raise UsageError(f"unknown format {min(unknown)!r}: use {', '.join(RENDERERS)} or all")
    return [name for name in RENDERERS if names & {name, "all"} or name == "json"]


def _source(path: Path) -> Path:
    path = _local(path)
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"source {path}: {error.strerror}") from None
    # A link to a file keeps its own name, which is what its outputs are called.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _local(path: Path) -> Path:
    if match := re.match(r"(s3|gs|https?):/", str(path), re.IGNORECASE):
        raise UsageError(f"{match[1]}:// is not supported yet: give a local file or folder")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (leaves "~name" alone if there is no such user)


def _check_writable(folder: Path, what: str) -> None:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise UsageError(f"{what}: {existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise UsageError(f"{what}: cannot write in {existing}")


def _wrong(error: ValidationError, label: Callable[[str], str]) -> UsageError:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ")
    return UsageError(f"{label(str(first['loc'][0]))}: {reason}")

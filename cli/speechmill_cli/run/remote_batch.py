"""`--server` with an S3 source, which this machine need not be able to read."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import IO, Any

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import ApiError, JobError, UsageError
from speechmill.naming import destination_of, with_language
from speechmill.outputs.delivery import Delivery, Recording, made_of
from speechmill.outputs.files import Outputs
from speechmill.outputs.policy import CHOICES, Requirement
from speechmill.outputs.rendering import Rendering
from speechmill.places.base import CHUNK_BYTES
from speechmill.schemas.responses import (
    OPEN,
    OUTPUT_KEPT,
    BatchState,
    JobState,
    Problem,
    ReportLine,
)
from speechmill.settings import AUTO
from speechmill.store.batches.views import kept_notice, renamed
from speechmill.store.tables import new_id
from speechmill.transcript.options import digest, kind_of
from speechmill.transcript.redaction.redactor import redacted
from speechmill.transcript.speech import Speech
from speechmill_cli.exits import FAILED
from speechmill_cli.run.arguments import Call
from speechmill_cli.run.listing import refuse_if_misnamed
from speechmill_cli.run.report import write_report
from speechmill_cli.terminal.summary import print_summary
from speechmill_cli.terminal.tables import follow_batch

_FETCHES_AT_ONCE = 16
_TURNS = [threading.Lock() for _ in range(16 * _FETCHES_AT_ONCE)]


def run_batch(call: Call[Any], client: Client, model: str | None) -> int:
    """The server writes to a bucket itself. A local folder is written from here."""
    started, kind, (include, exclude) = (
        time.monotonic(),
        kind_of(call.options),
        call.origin.patterns,
    )
    output = call.output if locations.is_s3(call.output) else None
    if call.policy.doubt_over is not None and not output:
        raise UsageError("--doubt-over with --server and an S3 source needs an S3 output")
    options = call.options.model_dump(exclude_defaults=True) | {"model": model}
    options |= call.policy.model_dump(include=CHOICES, exclude_defaults=True)
    # The same command again follows the batch that it left running.
    mark = {"command": digest(call.sources, vars(call.origin), options)}
    left = (batch for state in OPEN for batch in client.batches(state=state))
    batch = next((batch for batch in left if batch.metadata == mark), None) or client.submit_batch(
        call.sources[0],
        options,
        kind=kind,
        output=output,
        formats=call.formats,
        include=include,
        exclude=exclude,
        metadata=mark,
    )
    if (batch := follow_batch(client, batch)).state == BatchState.FAILED and batch.error:
        raise UsageError(batch.error.message)
    lines = list(client.report(batch.id))
    if all(line.state == JobState.SKIPPED for line in lines):
        refuse_if_misnamed(call, len(lines))
    if not output:  # not in a `with`, which on Ctrl-C would wait for every file
        lines = list(
            ThreadPoolExecutor(_FETCHES_AT_ONCE).map(partial(_fetched, call, client, model), lines)
        )
    if call.report:
        write_report(call.storage.places, call.report, lines)
    num_reused = batch.summary.reused
    seconds = time.monotonic() - started
    is_in_vain = print_summary(
        lines, 0, num_reused, batch.audio_seconds, seconds, call.output, kind
    )
    is_whole = {line.state for line in lines} <= {JobState.SUCCEEDED, JobState.SKIPPED}
    return 0 if is_whole and not is_in_vain else FAILED


def _fetched(call: Call[Any], client: Client, model: str | None, line: ReportLine) -> ReportLine:
    if line.state != JobState.SUCCEEDED:
        return line
    name = line.source.removeprefix(locations.as_folder(source := call.sources[0]))
    name = source.rpartition("/")[2] if line.source == source else name
    try:
        transcript = client.result(line.job_id)
        template = destination_of(call.output, name, call.policy.name)
        destination = with_language(template, made_of(transcript)["language"])
        with _turn_at(destination), _Samples(client, line.job_id) as samples:
            rendering = Rendering(transcript, samples if isinstance(transcript, Speech) else None)
            kept = _deliver(call, model, line, rendering, destination)
    except (JobError, ApiError) as error:
        if isinstance(error, ApiError) and error.code != "result_gone":
            raise
        failed = {"state": JobState.FAILED, "doubt": None, "rank": None}
        return line.model_copy(
            update=failed | {"error": Problem(code=error.code, message=error.message)}
        )
    warnings = line.warnings + [OUTPUT_KEPT] * bool(kept)
    told = {"notice": kept_notice(destination, kept), "output": renamed(line.source, destination)}
    return line.model_copy(update={"warnings": warnings, **told})


class _Samples(ExitStack):
    """A job's speech. It is fetched when it is first read, and only once for all its outputs."""

    def __init__(self, client: Client, job_id: str) -> None:
        super().__init__()
        self._client, self._job_id = client, job_id

    @cached_property
    def _file(self) -> IO[bytes]:
        file = self.enter_context(TemporaryFile())  # noqa: SIM115
        file.writelines(self._client.audio(self._job_id, "pcm"))
        return file

    def __call__(self, start: int, end: int) -> Iterator[bytes]:
        self._file.seek(start)
        for at in range(start, end, CHUNK_BYTES):
            yield self._file.read(min(CHUNK_BYTES, end - at))


def _turn_at(destination: str) -> AbstractContextManager[bool]:
    """A template may give two sources one name."""
    return _TURNS[hash(destination) % len(_TURNS)]


def _deliver(
    call: Call[Any],
    model: str | None,
    line: ReportLine,
    rendering: Rendering,
    destination: str,
) -> list[str]:
    """The JSON output stands in for the ledger. Returns the formats that were kept."""
    places, policy, transcript = call.storage.places, call.policy, rendering.transcript
    made, outputs = transcript.provenance, Outputs(call.storage.places, destination)
    recording = Recording(line.source, made.source_version, made.content_hash)
    held = outputs.delivery(None, None)
    is_here = held and held.holds(
        recording, destination, places.is_gone, overwrite=policy.overwrite
    )
    options = call.options.model_dump(exclude_defaults=True)
    named = {"model": model} if model and model != AUTO else {}
    requirement = Requirement(options, policy, time.time(), named)
    is_same = False
    # What the server has corrected since goes before what is here.
    is_newer = held and transcript.version > held.made.get("version", 1)
    if held and is_here and outputs.described and requirement.is_met_by(held) and not is_newer:
        is_alike = held.extras == requirement.extras(held)._replace(redact=held.extras.redact)
        is_same = made_of(transcript) == held.made
        if not is_same and (is_alike or held.is_redone or held.is_corrected):
            # What is there stands, and the server's is not used.
            where = {"source": made.source, "source_version": made.source_version}
            is_same = True
            rendering = Rendering(outputs.described.transcript.shown(words=True, **where))
    if held and is_here:
        kinds = requirement.redactions(held).union(made.options.redact)
        rendering = replace(rendering, transcript=redacted(rendering.transcript, kinds))
    is_redone = held.is_redone if held and is_same else policy.is_redo
    wanted = Delivery(*recording, "", made_of(rendering.transcript), is_redone=is_redone)
    how: dict[str, Any] = {"is_same": is_same, "overwrite": policy.overwrite}
    return list(
        outputs.write(
            wanted, rendering, policy.files(call.formats), held, writer=new_id(), **how
        ).kept
    )

"""Rows as callers see them."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from speechmill import locations
from speechmill.schemas.responses import (
    ACTIVE,
    KEPT_REMEDY,
    OUTPUT_KEPT,
    Batch,
    BatchState,
    Counts,
    Job,
    JobState,
    Problem,
    ReportLine,
    SkipReasons,
    Summary,
)
from speechmill.store.batches.counts import count
from speechmill.store.tables import batches, jobs, results
from speechmill.transcript.doubt import Ranks
from speechmill.transcript.vocabulary import recorded

_MAX_COUNTED_LIVE = 20_000  # a larger batch shows the scheduler's latest counts


def select_jobs() -> Select[Any]:
    shown = jobs.c[
        "id", "batch_id", "number", "state", "source", "model", "options", "priority", "progress",
        "audio_seconds", "num_settled", "result_key", "attempt", "error_code", "error_message",
        "warnings", "metadata", "owed_webhook", "created_at", "started_at", "finished_at",
        "source_version", "doubt", "kind", "audio_format", "source_key", "destination", "kept",
        "is_optional", "down_since", "key_id",
    ]  # fmt: skip
    of_batch = [
        column.label(f"batch_{column.name}")
        for column in batches.c["state", "options", "command_key", "outage"]
    ]
    checked = select(results.c.checked_at).where(results.c.result_key == jobs.c.result_key)
    query = select(*shown, *of_batch, checked.scalar_subquery().label("checked_at"))
    return query.select_from(jobs.outerjoin(batches))


def job_view(row: Row[Any], served: Collection[str]) -> Job:
    notice = kept_notice(row.destination, row.kept)
    if row.state == JobState.QUEUED and not row.batch_command_key:
        paused = Problem(code="paused", message="its batch is paused")
        notice = paused if row.batch_state == BatchState.PAUSED else _unserved(row.model, served)
    if row.state == JobState.QUEUED and row.batch_state != BatchState.PAUSED:
        notice = _outage((row.down_since and row.error_message) or row.batch_outage) or notice
    if row.state == JobState.SKIPPED and not row.error_code:
        notice = Problem(
            code="skipped", message=skip_cause(row.kind, row.source, is_optional=row.is_optional)
        )
    chosen = {"format": row.audio_format} if row.audio_format else {}
    return Job.model_validate(
        row._asdict()
        | {
            "kind": row.kind or "transcribe",
            "source": locations.display(row.source),
            "options": recorded((row.batch_options or {}) | (row.options or {})) | chosen,
            "progress": round(row.progress, 4),
            "error": _error(row),
            "notice": notice,
            "warnings": row.warnings or [],
            "metadata": row.metadata or {},
        }
    )


def batch_view(connection: Connection, row: Row[Any], served: Collection[str]) -> Batch:
    counted = row.counts or {}
    is_final = counted and row.count_after is None
    is_kept = is_final or row.num_listed > _MAX_COUNTED_LIVE
    if not is_kept:
        counted = counted | vars(count(connection, row.id))
    is_active = row.state in ACTIVE
    notice = _unserved(row.model, served) if is_active and not row.command_key else None
    notice = (_outage(row.outage) if is_active else None) or notice
    summary = _summary(row, counted)
    if row.state == BatchState.PAUSED and row.is_stopped:
        message = "its schedule's stop time has paused it: the next run carries on with it"
        notice = Problem(code="stop_time", message=message)
    is_empty = not summary.new and summary.skipped == summary.skipped_because.other
    if row.state == BatchState.FINISHED and is_empty:
        wanted = "text file" if row.kind == "synthesize" else "recording"
        message = f"no {wanted} was found: check the source and the patterns"
        notice = Problem(code="no_files", message=message)
    places = {name: row._mapping[name] for name in ("source", "manifest", "output")}
    return Batch.model_validate(
        row._asdict()
        | {name: uri and locations.display(uri) for name, uri in places.items()}
        | {
            "kind": row.kind or "transcribe",
            "options": row.options | _choices(row.policy) | {"formats": row.formats},
            "counts": Counts(**counted["counts"] | {JobState.SKIPPED: summary.skipped}),
            "summary": summary,
            "audio_seconds": round(counted["audio_seconds"], 3),
            "eta_seconds": counted.get("eta_seconds") if is_active else None,
            "error": _error(row),
            "notice": notice,
            "metadata": row.metadata or {},
        }
    )


def report_line(row: Row[Any], ranks: Ranks) -> ReportLine:
    return ReportLine(
        source=locations.display(row.source),
        state=row.state,
        error=_error(row),
        warnings=row.warnings or [],
        job_id=row.id,
        metadata=row.metadata or {},
        doubt=row.doubt,
        rank=ranks.of(row.doubt),
        notice=kept_notice(row.destination, row.kept),
        output=renamed(row.source, row.destination) if row.state == JobState.SUCCEEDED else None,
    )


def renamed(source: str, destination: str | None) -> str | None:
    """Where a file's outputs are, unless they have its own name."""
    is_file = locations.is_local(source) or locations.is_s3(source)
    own, place = locations.display(source), locations.display(destination or "")
    is_same = own.rpartition("/")[2] == place.rpartition("/")[2]
    return place if is_file and destination and not is_same else None


def skip_cause(kind: str | None, source: str, *, is_optional: bool) -> str:
    if is_optional and locations.is_left_out(locations.display(source)):
        return "it is a recycle bin or a system's own folder, or lies in one"
    wanted = "a text" if kind == "synthesize" else "audio or video"
    return f"it is not {wanted} in a known format" if is_optional else "it is listed twice"


def kept_notice(destination: str | None, kept: Sequence[str] | None) -> Problem | None:
    if not (destination and kept):
        return None
    names = ", ".join(f"{locations.display(destination)}.{name}" for name in kept)
    return Problem(code=OUTPUT_KEPT, message=f"kept {names}: {KEPT_REMEDY}")


def _summary(row: Row[Any], counted: dict[str, Any]) -> Summary:
    counts, reasons = Counts(**counted["counts"]), Counter[str](row.passed)
    reasons["being_written"] = counted["num_being_written"]
    reasons["other"] += counts.skipped - counted["num_being_written"]
    unfinished = counts.queued + counts.running + counts.cancelled
    heard_seconds, speed = counted["audio_seconds"] - counted["reused_seconds"], None
    if (until := row.paused_at or row.finished_at) and heard_seconds > 1e-3 and not row.command_key:
        seconds = until - row.created_at - (row.idle_seconds or 0)
        speed = round(heard_seconds / max(seconds, 1e-3), 2)
    return Summary(
        new=counts.succeeded + counts.failed + unfinished,
        succeeded=counts.succeeded,
        failed=counts.failed,
        doubtful=counted["num_doubtful"],
        reused=counted["num_reused"],
        unfinished=unfinished,
        skipped=reasons.total(),
        skipped_because=SkipReasons(**reasons),
        audio_hours=round(counted["audio_seconds"] / 3600, 4),
        speed=speed,
        output_kept=counted.get("num_kept", 0),
        checked=counted.get("num_checked", 0),
    )


def _choices(policy: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (policy or {}).items() if not name.startswith("is_")}


def _error(row: Row[Any]) -> Problem | None:
    return Problem(code=row.error_code, message=row.error_message) if row.error_code else None


def _outage(cause: str | None) -> Problem | None:
    message = f"{cause}. The work waits, and goes on by itself when that place is back"
    return Problem(code="outage", message=message) if cause else None


def _unserved(model: str, served: Collection[str]) -> Problem | None:
    if model in served:
        return None
    message = (
        f"no worker can take jobs of {model} now: none was started with it, or those that were "
        "cannot reach Redis or are running a suspect file alone"
    )
    return Problem(code="no_worker", message=message)

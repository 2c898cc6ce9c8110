"""A job's transitions on a worker's side. Whatever a worker writes is fenced by its attempt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError
from sqlalchemy import (
    ColumnElement,
    Connection,
    CursorResult,
    Double,
    Label,
    Row,
    Update,
    bindparam,
    case,
    exists,
    false,
    func,
    literal_column,
    null,
    select,
    tuple_,
    update,
)

from speechmill.errors import NOT_MEDIA, ErrorCode, JobError, OutageError, WebOutageError
from speechmill.formats.table import FORMATS
from speechmill.outputs.policy import Policy
from speechmill.schemas.requests import first_fault
from speechmill.schemas.responses import ACTIVE, JobState
from speechmill.store.database import Database
from speechmill.store.jobs.failures import remember_jobs
from speechmill.store.tables import batches, jobs
from speechmill.transcript.options import AnyOptions, Kind, digest, kind_of, options_of

# A crash takes all of a worker's jobs with it. One that is lost twice at one spot runs alone.
# A kill may come from a person or a supervisor as well as from a lack of memory, so it takes many.
SUSPECT_LOSSES, MAX_CRASHES, MAX_LOSSES = 2, 5, 20
NO_LOSSES = {"num_losses": 0, "num_crashes": None}
_OF_BATCH = (
    "options roots formats quiet_seconds policy created_at output manifest schedule_id outage"
)
_MAX_PAUSE_SECONDS = 3600
# In an outage a job tries again after a tenth of the time that it has waited, within these bounds.
_MIN_WAIT_SECONDS, _MAX_WAIT_SECONDS = 2, 300
_PROBE_SECONDS, _MAX_PROBE_SECONDS = 0.5, 15
MAX_WEB_OUTAGE_SECONDS = 86_400
NO_LEASE = {"worker_id": None, "lease_expires_at": None}
NO_ERROR = {"error_code": None, "error_message": None}
FRESH_TRIES = {
    "state": JobState.QUEUED,
    "num_failures": 0,
    **NO_LOSSES,
    "not_before": 0.0,
    "down_since": None,
    "finished_at": None,
    "owed_webhook": jobs.c.webhook_url,
    **NO_ERROR,
}


class LeaseLostError(Exception):
    """The work now belongs to a later attempt, or is cancelled or gone."""


class Ticket(NamedTuple):
    """A job as it stands between two claims."""

    job_id: str
    attempt: int


@dataclass(frozen=True)
class Claim:
    """One attempt at one job."""

    job_id: str
    attempt: int
    batch_id: str | None
    num_failures: int
    is_suspect: bool
    is_optional: bool
    priority: int
    model: str
    options: AnyOptions
    roots: list[str] | None
    source: str
    source_version: str
    result_key: str  # empty until a worker, which knows its model's revision, has set it
    destination: str | None
    destination_key: str
    formats: tuple[str, ...]
    audio_seconds: float  # that earlier attempts have done
    quiet_seconds: float  # a run leaves a file that was written less long ago
    text: str | None  # of a text:// source
    policy: Policy
    asked_at: float  # when it, or its batch, was submitted
    output: str | None  # its batch's
    manifest: str | None
    has_place: bool  # in the ledger
    is_probe: bool = False  # its batch waits for a place, and this job is to tell if that is back
    down_since: float | None = None
    owner: str | None = None  # the key whose work must stay apart from all others'

    @property
    def kind(self) -> Kind:
        return kind_of(self.options)

    def own(self, key: str) -> str:
        """A key by which work is shared, so that it is shared only among this owner's jobs."""
        return digest(key, self.owner) if self.owner else key

    @property
    def ticket(self) -> Ticket:
        return Ticket(self.job_id, self.attempt)


def pause_after(num_failures: int) -> float:
    return min(4.0 ** (num_failures - 1), _MAX_PAUSE_SECONDS)


# The statements that every job runs are built once: building one costs more than running it.
HELD = (
    jobs.c.id == bindparam("held_id"),
    jobs.c.attempt == bindparam("held_attempt"),
    jobs.c.state == JobState.RUNNING,
)
FENCED = update(jobs).where(*HELD)


def held_values(claim: Claim) -> dict[str, Any]:
    """For the parameters of HELD."""
    return {"held_id": claim.job_id, "held_attempt": claim.attempt}


def fenced_update(
    connection: Connection, claim: Claim, statement: Update = FENCED, /, **values: Any
) -> CursorResult[Any]:
    """Change the job if the claim still holds. Its row then stays locked until the commit."""
    known = {"source_version": claim.source_version, "result_key": claim.result_key or None}
    changed = connection.execute(statement, held_values(claim) | known | values)
    if not changed.returns_rows and changed.rowcount == 0:
        raise LeaseLostError(claim.job_id)
    return changed


class Jobs:
    def __init__(
        self, database: Database, max_tries: int = 3, web_outage_seconds: float = 0
    ) -> None:
        self._database = database
        self._web_outage_seconds = web_outage_seconds
        self._max_tries = max_tries
        now = database.now
        halted = exists().where(batches.c.id == jobs.c.batch_id, batches.c.state.not_in(ACTIVE))
        halted = halted.where(batches.c.command_key.is_(None))  # a second copy may have failed
        self._claim = (
            update(jobs)
            .where(jobs.c.id == bindparam("job"), jobs.c.state == JobState.QUEUED)
            .where(jobs.c.not_before <= now, ~halted)
            .values(
                state=JobState.RUNNING,
                attempt=jobs.c.attempt + 1,
                worker_id=bindparam("worker"),
                lease_expires_at=now + bindparam("seconds", type_=Double),
                started_at=now,
                content_key=None,
            )
            .returning(jobs, *map(_of_batch, _OF_BATCH.split()))
        )

    def claim(self, job_id: str, worker_id: str, lease_seconds: float) -> Claim | None:
        given = {"job": job_id, "worker": worker_id, "seconds": lease_seconds}
        with self._database.write_once() as connection:
            if (job := connection.execute(self._claim, given).first()) is None:
                return None
        if job.batch_outage:  # no other job tries while this one may still find out
            waiting = update(batches).where(batches.c.id == job.batch_id, batches.c.outage != "")
            with self._database.write_once() as connection:
                connection.execute(
                    waiting.values(probe_after=self._database.now + _MAX_PROBE_SECONDS)
                )
        try:
            options, policy = _request_of(job)
        except JobError as error:
            fault = {"error_code": error.code, "error_message": error.message, **NO_LEASE}
            failed = {"state": JobState.FAILED, "finished_at": self._database.now, **fault}
            self._change_running(_among([Ticket(job.id, job.attempt)]), failed)
            return None
        return Claim(
            job_id=job.id,
            attempt=job.attempt,
            batch_id=job.batch_id,
            num_failures=job.num_failures,
            is_suspect=job.num_losses >= SUSPECT_LOSSES,
            is_optional=job.is_optional,
            priority=job.priority,
            model=job.model,
            options=options,
            roots=job.batch_roots if job.batch_id else job.roots,
            source=job.source,
            source_version=job.source_version,
            result_key=job.result_key or "",
            destination=job.destination,
            destination_key=job.destination_key,
            formats=tuple(job.batch_formats or ()),
            audio_seconds=job.audio_seconds,
            quiet_seconds=job.batch_quiet_seconds or 0,
            text=job.text,
            policy=policy,
            asked_at=job.batch_created_at or job.created_at,
            output=job.batch_output,
            manifest=job.batch_manifest,
            has_place=bool(job.destination or job.batch_schedule_id),
            is_probe=bool(job.batch_outage),
            down_since=job.down_since,
            owner=job.key_id if policy.is_private else None,
        )

    def is_in_batch(self, claim: Claim, source: str) -> bool:
        query = select(jobs.c.id).where(jobs.c.batch_id == claim.batch_id, jobs.c.source == source)
        with self._database.read() as connection:
            return connection.scalar(query.limit(1)) is not None

    def held_by(self, worker_id: str) -> set[Ticket]:
        query = select(jobs.c.id, jobs.c.attempt).where(
            _is_running(), jobs.c.worker_id == worker_id
        )
        with self._database.read() as connection:
            return {Ticket(*row) for row in connection.execute(query)}

    def renew(self, tickets: Collection[Ticket], lease_seconds: float) -> int:
        expiry = self._database.now + lease_seconds
        return self._change_running(_among(tickets), {"lease_expires_at": expiry})

    def fail(self, claim: Claim, error: JobError) -> JobState:
        """Queue the job again after a pause if the fault may pass and tries are left."""
        if isinstance(error, OutageError) and self._wait(claim, error):
            return JobState.QUEUED
        self.end_outage(claim)
        count, now = claim.num_failures + 1, self._database.now
        values: dict[str, Any] = {"error_code": error.code, "error_message": error.message}
        values |= {} if isinstance(error, OutageError) else {"down_since": None}
        is_other = claim.is_optional and error.code in NOT_MEDIA
        # A recogniser is the operator's choice, so the hub or another worker may yet have it.
        is_fetched = error.code == ErrorCode.MODEL_UNAVAILABLE and claim.kind == "transcribe"
        if (error.may_pass or is_fetched) and count < self._max_tries:
            values |= {"state": JobState.QUEUED, "not_before": now + pause_after(count)}
        elif error.code == ErrorCode.BEING_WRITTEN or is_other:
            values |= {"state": JobState.SKIPPED, "finished_at": now}
        else:
            values |= {"state": JobState.FAILED, "finished_at": now}
        with self._database.write() as connection:
            fenced_update(connection, claim, FENCED.values(values), num_failures=count, **NO_LEASE)
            remember_jobs(self._database, connection, [claim.job_id])
            if is_other:
                change_jobs(connection, [jobs.c.id == claim.job_id], NO_ERROR)
        return JobState(values["state"])

    def _wait(self, claim: Claim, error: OutageError) -> bool:
        """Returns whether the job waits. Its batch then tries one job at a time."""
        with self._database.write() as connection:
            now = self._database.time(connection)
            waited = now - (since := claim.down_since or now)
            if isinstance(error, WebOutageError) and waited >= self._web_outage_seconds:
                return False
            if claim.batch_id:  # which is locked first, as everywhere
                waits = {"outage": error.message, "probe_after": now + _PROBE_SECONDS}
                connection.execute(_of_claim(claim).values(waits))
            pause = min(max(waited / 10, _MIN_WAIT_SECONDS), _MAX_WAIT_SECONDS)
            values = {"state": JobState.QUEUED, "not_before": now + pause, "down_since": since}
            values |= {"error_code": error.code, "error_message": error.message, **NO_LEASE}
            fenced_update(connection, claim, **values)
            return True

    def end_outage(self, claim: Claim) -> None:
        if claim.is_probe:
            with self._database.write_once() as connection:
                connection.execute(_of_claim(claim).values(outage=None, probe_after=None))

    def ping(self) -> None:
        """Raise unless a lease could be written now."""
        with self._database.write() as connection:
            connection.execute(update(jobs).where(false()).values(worker_id=None))

    def reap(self) -> int:
        """Take back the jobs whose lease has run out."""
        return self._lose(jobs.c.lease_expires_at < self._database.now, is_crash=False)

    def reap_worker(self, worker_id: str, *, is_crash: bool = False) -> int:
        """Take back the jobs of a worker that is known to be dead."""
        return self._lose(jobs.c.worker_id == worker_id, is_crash=is_crash)

    def give_up(self, tickets: Collection[Ticket], seconds: float) -> int:
        """Take back jobs that hang. One may have hung the others, so it counts as a crash does."""
        cause = f"no progress was made on this file for {seconds:g} s"
        return self._lose(_among(tickets), ErrorCode.STALLED, cause, is_crash=True)

    def release(self, tickets: Collection[Ticket]) -> int:
        """Queue the jobs again, without using up a try."""
        return self._change_running(_among(tickets), {"state": JobState.QUEUED, **NO_LEASE})

    def _change_running(self, which: ColumnElement[bool], values: dict[str, Any]) -> int:
        with self._database.write() as connection:
            return len(change_jobs(connection, (_is_running(), which), values))

    def _lose(
        self,
        which: ColumnElement[bool],
        code: ErrorCode = ErrorCode.WORKER_LOST,
        cause: str = "the worker died while it held this file",
        *,
        is_crash: bool,
    ) -> int:
        num_crashes = func.coalesce(jobs.c.num_crashes, 0) + int(is_crash)
        final = (num_crashes >= MAX_CRASHES) | (jobs.c.num_losses + 1 >= MAX_LOSSES)
        message = (
            f"{cause}, {MAX_CRASHES if is_crash else MAX_LOSSES} times at one spot and in the end "
            "with nothing else running. To try it again, give --redo, or retry its job"
        )
        values = {
            "state": case((final, JobState.FAILED.value), else_=JobState.QUEUED.value),
            "finished_at": case((final, self._database.now), else_=null()),
            "num_losses": jobs.c.num_losses + 1,
            "num_crashes": num_crashes,
            "error_code": case((final, code.value), else_=jobs.c.error_code),
            "error_message": case((final, message), else_=jobs.c.error_message),
            **NO_LEASE,
        }
        with self._database.write() as connection:
            if job_ids := change_jobs(connection, (_is_running(), which), values):
                remember_jobs(self._database, connection, job_ids)
            return len(job_ids)


def change_jobs(
    connection: Connection, which: Collection[ColumnElement[bool]], values: Mapping[str, Any]
) -> Sequence[str]:
    """Rows are locked in one order, so two changes of many jobs cannot deadlock."""
    locked = select(jobs.c.id).where(*which).order_by(jobs.c.id).with_for_update(key_share=True)
    if job_ids := connection.scalars(locked).all():
        connection.execute(update(jobs).where(jobs.c.id.in_(job_ids)).values(**values))
    return job_ids


def _request_of(job: Row[Any]) -> tuple[AnyOptions, Policy]:
    """A later release may have stored what this one does not know."""
    known = {None, *get_args(Kind), *FORMATS}
    try:
        if unknown := {job.kind, *(job.batch_formats or ())} - known:
            fault = unknown.pop()
        else:
            options = options_of(job.kind, (job.batch_options or {}) | (job.options or {}))
            return options, Policy(**job.batch_policy or job.policy or {})
    except ValidationError as error:
        fault = first_fault(error)[0]
    message = f"this worker does not know the option {fault!r} as it was stored: upgrade it"
    raise JobError(ErrorCode.INVALID_OPTIONS, message)


def _of_claim(claim: Claim) -> Update:
    return update(batches).where(batches.c.id == claim.batch_id)


def _of_batch(name: str) -> Label[Any]:
    # Spelled out, since SQLAlchemy drops the tables' names in SQLite's RETURNING.
    query = f"(SELECT batches.{name} FROM batches WHERE batches.id = jobs.batch_id)"
    return literal_column(query, batches.c[name].type).label(f"batch_{name}")


def _is_running() -> ColumnElement[bool]:
    return jobs.c.state == JobState.RUNNING


def _among(tickets: Collection[Ticket]) -> ColumnElement[bool]:
    return tuple_(jobs.c.id, jobs.c.attempt).in_(list(map(tuple, tickets)))

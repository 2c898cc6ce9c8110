"""One ledger for commands, batches and schedules, from their two and from the jobs."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_LASTING = (
    "empty_file not_audio no_audio_stream not_text unspeakable worker_lost invalid_row too_long "
    "too_large"
)
_DEFAULTS: dict[str, dict[str, Any]] = {
    "transcribe": {"task": "transcribe", "temperature": 0, "top_p": 1, "seed": 0},
    "synthesize": {"speed": 1, "seed": 0},
}
_CHUNK_SIZE = 2000
Fields = dict[str, Any]


def upgrade() -> None:
    _add_columns()
    old = sa.MetaData()
    old.reflect(op.get_bind(), only=["jobs", "batches", "results", "deliveries", "ledger"])
    ledger, failures = _add_tables()
    _insert(ledger, _delivered(old))
    _insert(ledger, _scheduled(old))
    _insert(failures, _failed(old))
    _key_sources(old.tables["jobs"])
    op.drop_table("deliveries")
    op.drop_table("ledger")
    op.rename_table("new_ledger", "ledger")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE ledger RENAME CONSTRAINT pk_new_ledger TO pk_ledger")


def _add_columns() -> None:
    # In place: SQLite's other way drops the old table, and its foreign keys would cascade.
    op.add_column("batches", sa.Column("policy", sa.JSON))
    op.add_column("jobs", sa.Column("policy", sa.JSON))
    op.add_column("jobs", sa.Column("source_key", sa.String(32)))
    op.add_column("jobs", sa.Column("kept", sa.JSON))
    op.add_column("jobs", sa.Column("num_crashes", sa.Integer))
    keyed = sa.text("source_key IS NOT NULL")
    op.create_index(
        "ix_jobs_source_key", "jobs", ["source_key"], sqlite_where=keyed, postgresql_where=keyed
    )
    op.create_index("ix_results_storage_key", "results", ["storage_key"])
    op.create_index("ix_results_content_hash", "results", ["content_hash"])
    op.execute("UPDATE results SET content_key = result_key WHERE content_key IS NULL")
    # Whether an unfinished batch's model was named is not known, and it was asked to be used.
    op.execute(
        """UPDATE batches SET policy = '{"is_model_named": true}' WHERE finished_at IS NULL"""
    )

    op.drop_index("ix_documents_source_key", "documents")
    op.execute("ALTER TABLE documents RENAME COLUMN source_key TO recording_key")
    op.execute("ALTER TABLE documents DROP COLUMN source_version")
    op.execute(
        "UPDATE documents SET recording_key = coalesce((SELECT substr(content_hash, 1, 32) "
        "FROM results WHERE results.result_key = documents.result_key), recording_key)"
    )
    op.create_index("ix_documents_recording_key", "documents", ["recording_key"])
    op.execute(
        "UPDATE jobs SET document_id = (SELECT id FROM documents "
        "WHERE documents.result_key = jobs.result_key) WHERE state = 'succeeded'"
    )
    op.execute(
        "DELETE FROM documents WHERE NOT EXISTS (SELECT 1 FROM jobs "
        "WHERE jobs.result_key = documents.result_key AND jobs.document_id IS NOT NULL)"
    )
    op.add_column("schedules", sa.Column("has_run", sa.Boolean))
    op.execute("UPDATE schedules SET has_run = id IN (SELECT schedule_id FROM ledger)")
    op.execute("DELETE FROM schedules WHERE deleted_at IS NOT NULL")
    op.execute("ALTER TABLE schedules DROP COLUMN deleted_at")


def _add_tables() -> tuple[sa.Table, sa.Table]:
    key, text = sa.String(32), sa.Text
    ledger = op.create_table(
        "new_ledger",
        sa.Column("destination_key", key, nullable=False),
        sa.Column("destination", text),
        sa.Column("job_id", key),
        sa.Column("source", text),
        sa.Column("source_version", text),
        sa.Column("content_hash", sa.String(64)),
        sa.Column("manifest", text),
        sa.Column("result_key", key),
        sa.Column("made", sa.JSON),
        sa.Column("doubt", sa.Double),
        sa.Column("is_redone", sa.Boolean),
        sa.Column("asked_at", sa.Double),
        sa.Column("files", sa.JSON),
        sa.Column("kept", sa.JSON),
        sa.Column("drafts", sa.JSON),
        sa.PrimaryKeyConstraint("destination_key", name="pk_new_ledger"),
    )
    failures = op.create_table(
        "failures",
        sa.Column("failure_key", key, nullable=False),
        sa.Column("source_key", key, nullable=False),
        sa.Column("source", text, nullable=False),
        sa.Column("request_key", key, nullable=False),
        sa.Column("release", text, nullable=False),
        sa.Column("error_code", key, nullable=False),
        sa.Column("error_message", text, nullable=False),
        sa.PrimaryKeyConstraint("failure_key", name="pk_failures"),
    )
    op.create_index("ix_failures_source_key", "failures", ["source_key"])
    return ledger, failures


def _jobs(old: sa.MetaData) -> sa.Select[Any]:
    jobs, batches, results = (old.tables[name] for name in ("jobs", "batches", "results"))
    return (
        sa.select(jobs, results.c.content_hash, results.c.content_key.label("made_key"))
        .add_columns(batches.c.options.label("shared"), batches.c.created_at.label("asked_at"))
        .outerjoin_from(jobs, batches)
        .outerjoin(results, results.c.result_key == jobs.c.result_key)
    )


def _delivered(old: sa.MetaData) -> Iterator[Fields]:
    """The places whose files come from a job that is still there. The latest run counts."""
    jobs, deliveries = old.tables["jobs"], old.tables["deliveries"]
    same = [deliveries.c[name] == jobs.c[name] for name in ("destination_key", "result_key")]
    query = _jobs(old).add_columns(deliveries.c.formats).join(deliveries, sa.and_(*same))
    for job in _rows(query.where(jobs.c.state == "succeeded").order_by(jobs.c.id.desc())):
        yield _delivery(job.destination_key, job, job.formats)


def _scheduled(old: sa.MetaData) -> Iterator[Fields]:
    """What only a schedule's ledger knows: places without outputs, and those of expired jobs."""
    jobs, ledger = old.tables["jobs"], old.tables["ledger"]
    query = _jobs(old).add_columns(ledger.c.schedule_id).join(ledger, ledger.c.job_id == jobs.c.id)
    for job in _rows(query.where(jobs.c.state == "succeeded", jobs.c.destination.is_(None))):
        yield _delivery(_digest(job.destination_key, job.schedule_id), job, [])
    schedules = sa.Table("schedules", old, autoload_with=op.get_bind())
    query = sa.select(ledger, *schedules.c["request", "origin", "model"])
    query = query.join_from(ledger, schedules, schedules.c.id == ledger.c.schedule_id)
    for row in _rows(query.where(ledger.c.state == "succeeded")):
        has_output, batch = row.origin["output"], row.request["batch"]
        given = batch.get("options", {})
        options = {k: v for k, v in given.items() if k not in ("model", "format", "formats")}
        key = row.destination_key if has_output else _digest(row.destination_key, row.schedule_id)
        made = {"options": options} | ({"model": row.model} if row.model else {})
        yield _entry(key, row.source_version, made, row.formats.split() if has_output else [])


def _delivery(key: str, job: sa.Row[Any], formats: list[str]) -> Fields:
    made = {"model": job.model, "options": _options(job)}
    if job.content_hash:
        made["content_key"] = job.made_key
    return _entry(key, job.source_version, made, formats) | {
        "destination": job.destination,
        "source": job.source,
        "content_hash": job.content_hash or "",
        "result_key": job.result_key,
        "doubt": job.doubt,
        "asked_at": job.asked_at or job.created_at,
    }


def _entry(key: str, source_version: str, made: Fields, formats: list[str]) -> Fields:
    return dict.fromkeys(["source", "content_hash", "manifest", "result_key"], "") | {
        "destination_key": key,
        "destination": None,
        "source_version": source_version,
        "made": made,
        "doubt": None,
        "is_redone": False,
        "asked_at": 0.0,
        "files": dict.fromkeys(formats, ""),
        "kept": [],
    }


def _failed(old: sa.MetaData) -> Iterator[Fields]:
    jobs = old.tables["jobs"]
    is_missing = (jobs.c.error_code == "not_found") & (jobs.c.source_version == "")
    is_lasting = jobs.c.error_code.in_(_LASTING.split()) | is_missing
    query = _jobs(old).where(jobs.c.state == "failed", jobs.c.batch_id.is_not(None), is_lasting)
    for job in _rows(query):
        if not job.source.startswith("http"):
            yield {
                "failure_key": _digest(job.kind or "transcribe", job.source, job.source_version),
                "source_key": _digest(job.source),
                "source": job.source,
                "request_key": _digest(job.model, _options(job)),
                "release": "0.1.0",
                "error_code": job.error_code,
                "error_message": job.error_message,
            }


def _key_sources(jobs: sa.Table) -> None:
    query = sa.select(*jobs.c["id", "source", "source_version"]).where(jobs.c.state == "succeeded")
    keyed = (
        {"job": job.id, "source_key": _digest(job.source, job.source_version * is_upload)}
        for job in _rows(query)
        for is_upload in [job.source.startswith("upload://")]
    )
    while some := list(islice(keyed, _CHUNK_SIZE)):
        op.get_bind().execute(jobs.update().where(jobs.c.id == sa.bindparam("job")), some)


def _options(job: sa.Row[Any]) -> Fields:
    defaults, given = _DEFAULTS[job.kind or "transcribe"], (job.shared or {}) | (job.options or {})
    return {k: v for k, v in given.items() if v is not False and v not in (None, defaults.get(k))}


def _rows(query: sa.Select[Any]) -> Iterator[sa.Row[Any]]:
    return iter(op.get_bind().execute(query.execution_options(yield_per=_CHUNK_SIZE)))


def _insert(table: sa.Table, rows: Iterable[Fields]) -> None:
    """The first row with a key stays."""
    dialect = getattr(sa.dialects, op.get_bind().dialect.name)
    ahead = iter(rows)
    while some := list(islice(ahead, _CHUNK_SIZE)):
        op.get_bind().execute(dialect.insert(table).on_conflict_do_nothing(), some)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

"""Which transcripts a search looks at, and which job stands for each."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    Select,
    exists,
    false,
    func,
    select,
    tuple_,
)

from speechmill import locations
from speechmill.store.tables import documents, jobs, results


@dataclass(frozen=True)
class Scope:
    batch_id: str | None = None
    folder: str | None = None  # a URI
    since: float | None = None  # of when it was transcribed
    before: float | None = None
    owner: str | None = None  # the key that submitted it

    def document_ids(self) -> Select[Any] | None:
        """None for all."""
        if self == Scope():
            return None
        query = select(jobs.c.document_id).where(jobs.c.document_id.is_not(None), *self._in(jobs))
        query = query.where(jobs.c.batch_id == self.batch_id) if self.batch_id else query
        times = [results.c.created_at >= self.since] if self.since is not None else []
        times += [results.c.created_at < self.before] if self.before is not None else []
        return query.where(results.c.result_key == jobs.c.result_key, *times) if times else query

    def _in(self, table: FromClause) -> list[ColumnElement[bool]]:
        """Not LIKE, which on SQLite takes a capital letter for a small one."""
        own = [table.c.key_id == self.owner] if self.owner else []
        if not self.folder:
            return own
        source, prefix = table.c.source, locations.as_folder(self.folder)
        return [*own, (func.substr(source, 1, len(prefix)) == prefix) | (source == self.folder)]


def owners(connection: Connection, document_ids: set[int], scope: Scope) -> dict[int, Row[Any]]:
    """Each document's latest job. Of a recording that was done in several ways, only one has one.

    That is the corrected one, or else the newest.
    """
    if not document_ids:
        return {}
    its = jobs.alias()
    latest = select(its.c.id).where(its.c.result_key == documents.c.result_key, *scope._in(its))
    # Not a filter on the columns themselves, which could lead a planner to their indexes.
    latest = latest.where(its.c.document_id + 0 == documents.c.id)
    latest = latest.where(its.c.batch_id + "" == scope.batch_id) if scope.batch_id else latest
    # A job that only found its file done has no start, and says nothing of where that is now.
    newest_first = its.c.started_at.desc().nulls_last(), its.c.id.desc()
    latest = latest.order_by(*newest_first).limit(1).correlate(documents)
    query = (
        select(documents.c.id.label("document_id"), documents.c.task, results.c.created_at)
        .add_columns(*jobs.c["id", "batch_id", "source"])
        .select_from(documents.join(results).join(jobs, jobs.c.id == latest.scalar_subquery()))
        .where(documents.c.id.in_(document_ids))
    )
    if scope.batch_id is None:
        other, its_result = documents.alias(), results.alias()
        is_redone = exists().where(
            other.c.recording_key == documents.c.recording_key,
            other.c.task == documents.c.task,
            its_result.c.result_key == other.c.result_key,
            _standing(other, its_result) > _standing(documents, results),
        )
        query = query.where(~is_redone)
    return {row.document_id: row for row in connection.execute(query)}


def _standing(document: FromClause, result: FromClause) -> ColumnElement[Any]:
    return tuple_(func.coalesce(result.c.is_corrected, false()), document.c.used_at, document.c.id)

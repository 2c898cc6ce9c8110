"""Search the index, and check what it gives."""

import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select, tuple_

from speechmill import locations
from speechmill.schemas.responses import Hit, Hits
from speechmill.store.database import Database
from speechmill.store.search.indexing import id_range
from speechmill.store.search.matching import SHOWN, Matching
from speechmill.store.search.query import Query
from speechmill.store.search.terms import Condition, language_term, speaker_term
from speechmill.store.search.words import find_words
from speechmill.store.tables import documents, jobs, segments
from speechmill.transcript.languages import UNSPACED

_MAX_ID = (1 << 63) - 1
_MAX_SECONDS = 2.0  # then the page ends early, with a cursor


class Search:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(
        self,
        text: str,
        *,
        batch_id: str | None = None,
        language: str | None = None,
        speaker: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> Hits:
        """The newest transcript first, and each from its start."""
        query, deadline = Query.parse(text), time.monotonic() + _MAX_SECONDS
        with self._database.read() as connection:
            page = Hits(items=[], next_cursor=None)
            if not query.whole:
                return page
            lowest, highest = _span_of(connection, batch_id)
            highest = min(highest, int(cursor, 16) if cursor else _MAX_ID)
            spoken = [language_term(language)] if language else []
            spoken += [speaker_term(speaker)] if speaker else []
            conditions = [Condition("and", [each, *spoken]) for each in query.conditions()]
            matching = Matching(connection, conditions, batch_id, limit + 5)
            for count, (row, job) in enumerate(_with_owners(matching, lowest, highest)):
                hit = job and _is_said_by(row, speaker) and _hit(connection, query, row, job)
                if (hit and len(page.items) == limit) or (count and time.monotonic() > deadline):
                    page.next_cursor = f"{row.id:x}"
                    break
                if hit:
                    page.items.append(hit)
        return page


def _is_said_by(row: Row[Any], speaker: str | None) -> bool:
    known = filter(None, (row.speaker, row.speaker_name))
    return not speaker or speaker.casefold() in map(str.casefold, known)


def _with_owners(
    matching: Matching, lowest: int, highest: int
) -> Iterator[tuple[Row[Any], Row[Any] | None]]:
    """Segments that may hold a hit, each with its job if its transcript is to be shown."""
    for rows in matching.between(lowest, highest):
        owners = _owners(matching.connection, {row.document_id for row in rows}, matching.batch_id)
        yield from ((row, owners.get(row.document_id)) for row in rows)


def _span_of(connection: Connection, batch_id: str | None) -> tuple[int, int]:
    if batch_id is None:
        return id_range(0, connection.scalar(select(func.max(documents.c.id))) or 0)
    indexed = jobs.c.batch_id == batch_id, jobs.c.document_id.is_not(None)
    ends = (select(end(jobs.c.document_id)).where(*indexed) for end in (func.min, func.max))
    first, last = connection.execute(select(*(end.scalar_subquery() for end in ends))).one()
    return id_range(first or 0, last or 0)


def _owners(
    connection: Connection, document_ids: set[int], batch_id: str | None
) -> dict[int, Row[Any]]:
    """Each document's latest job. One whose recording was done again in another way has none."""
    if not document_ids:
        return {}
    its = jobs.alias()
    latest = select(its.c.id).where(its.c.result_key == documents.c.result_key)
    # Not a filter on the columns themselves, which could lead a planner to their indexes.
    latest = latest.where(its.c.document_id + 0 == documents.c.id)
    latest = latest.where(its.c.batch_id + "" == batch_id) if batch_id else latest
    # A job that only found its file done has no start, and says nothing of where that is now.
    newest_first = its.c.started_at.desc().nulls_last(), its.c.id.desc()
    latest = latest.order_by(*newest_first).limit(1).correlate(documents)
    query = (
        select(documents.c.id.label("document_id"), *jobs.c["id", "batch_id", "source"])
        .join_from(documents, jobs, jobs.c.id == latest.scalar_subquery())
        .where(documents.c.id.in_(document_ids))
    )
    if batch_id is None:
        newer = documents.alias()
        is_redone = exists().where(
            newer.c.recording_key == documents.c.recording_key,
            newer.c.task == documents.c.task,
            tuple_(newer.c.used_at, newer.c.id) > tuple_(documents.c.used_at, documents.c.id),
        )
        query = query.where(~is_redone)
    return {row.document_id: row for row in connection.execute(query)}


def _hit(connection: Connection, query: Query, row: Row[Any], job: Row[Any]) -> Hit | None:
    text, words = row.text, find_words(row.text)
    num_own, ends = len(words), {len(text): row.end}
    if not (spans := query.locate(words, num_own)) and row.runs_on:
        following = select(*SHOWN).where(
            segments.c.id.between(row.id - len(query.whole), row.id - 1)
        )
        for later in connection.execute(following.order_by(segments.c.id.desc())).all():
            text += "" if later.language in UNSPACED and not text[-1].isascii() else " "
            words += find_words(later.text, len(text))
            text += later.text
            ends[len(text)] = later.end
            if not later.runs_on or len(words) >= num_own + len(query.whole):
                break
        spans = query.locate(words, num_own)
    if not spans:
        return None
    length = min(length for length in ends if length >= spans[-1][1])
    return Hit(
        job_id=job.id,
        batch_id=job.batch_id,
        source=locations.display(job.source),
        start=row.start,
        end=ends[length],
        text=text[:length],
        language=row.language,
        speaker=row.speaker,
        speaker_name=row.speaker_name,
        highlights=spans,
    )

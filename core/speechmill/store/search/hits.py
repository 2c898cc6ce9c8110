"""Search the index, and check what it gives."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, func, select

from speechmill import locations
from speechmill.schemas.responses import Hit, Hits
from speechmill.schemas.search import Filters
from speechmill.store.database import Database
from speechmill.store.search import stems
from speechmill.store.search.indexing import id_range, text_language
from speechmill.store.search.matching import SHOWN, Matching
from speechmill.store.search.query import Query
from speechmill.store.search.scope import Scope, owners
from speechmill.store.search.terms import Condition, language_term, speaker_term
from speechmill.store.search.words import find_words
from speechmill.store.tables import documents, segments
from speechmill.transcript.languages import UNSPACED

_MAX_ID = (1 << 63) - 1
_MAX_SECONDS = 2.0  # then the page ends early, with a cursor
_RANKED = 1000  # segments at a time. Ranking all that have a common word would take seconds
_PLACE_BITS = 16  # of a cursor, for the place in that ranking


class Search:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(
        self,
        text: str,
        filters: Filters | None = None,
        limit: int = 20,
        cursor: str | None = None,
        owner: str | None = None,
    ) -> Hits:
        query, filters = Query.parse(text), filters or Filters()
        if not query.phrases:
            return Hits(items=[], next_cursor=None)
        place = int(cursor, 16) if cursor else None
        with self._database.read() as connection:
            search = _Search(connection, query, filters, owner)
            return (search.best if filters.order == "relevance" else search.newest)(limit, place)


@dataclass(frozen=True)
class _Search:
    connection: Connection
    query: Query
    filters: Filters
    owner: str | None

    def newest(self, limit: int, highest: int | None) -> Hits:
        """The newest transcript first, and each from its start."""
        page, deadline = Hits(items=[], next_cursor=None), time.monotonic() + _MAX_SECONDS
        for count, (number, hit, _) in enumerate(self._candidates(highest, limit + 5)):
            if (hit and len(page.items) == limit) or (count and time.monotonic() > deadline):
                page.next_cursor = f"{number:x}"
                break
            if hit:
                page.items.append(hit)
        return page

    def best(self, limit: int, cursor: int | None) -> Hits:
        """The newest stretch of matching segments from the best down, and then the next."""
        highest, place = divmod(cursor, 1 << _PLACE_BITS) if cursor is not None else (None, 0)
        found = list(islice(self._candidates(highest, _RANKED + 1), _RANKED + 1))
        scored = [(score, hit) for _, hit, score in found[:_RANKED] if hit]
        ranked = [hit for _, hit in sorted(scored, key=lambda pair: -pair[0])]
        following = None
        if place + limit < len(ranked):
            following = f"{found[0][0] << _PLACE_BITS | place + limit:x}"
        elif len(found) > _RANKED:
            following = f"{found[-1][0] << _PLACE_BITS:x}"
        return Hits(items=ranked[place : place + limit], next_cursor=following)

    def _candidates(
        self, highest: int | None, count: int
    ) -> Iterator[tuple[int, Hit | None, float]]:
        """The id of each segment that may hold a hit, with the hit and its score."""
        filters = self.filters
        scope = Scope(
            filters.batch,
            filters.folder and locations.parse(filters.folder),
            *filters.times,
            self.owner,
        )
        required = [language_term(filters.language)] if filters.language else []
        required += [speaker_term(filters.speaker)] if filters.speaker else []
        languages = [filters.language, "en"] if filters.language else stems.LANGUAGES
        conditions = [Condition("and", [c, *required]) for c in self.query.conditions(languages)]
        within = scope.document_ids()
        ids = (select(documents.c.id) if within is None else within).subquery().c[0]
        ends = (select(end(ids)).scalar_subquery() for end in (func.min, func.max))
        first, last = self.connection.execute(select(*ends)).one()
        lowest, top = id_range(first or 0, last or 0)
        matching = Matching(self.connection, conditions, within, count)
        for rows in matching.between(lowest, min(top, _MAX_ID if highest is None else highest)):
            jobs = owners(self.connection, {row.document_id for row in rows}, scope)
            for row in rows:
                job = jobs.get(row.document_id) if _is_said_by(row, filters.speaker) else None
                yield row.id, *(self._hit(row, job) if job else (None, 0))

    def _hit(self, row: Row[Any], job: Row[Any]) -> tuple[Hit | None, float]:
        query, language = self.query, text_language(row.language, job.task)
        text, words, reach = row.text, find_words(row.text), len(query.whole.words)
        num_own, ends = len(words), {len(text): row.end}
        if not (match := query.match(words, num_own, language)) and row.runs_on and reach > 1:
            following = select(*SHOWN).where(segments.c.id.between(row.id - reach, row.id - 1))
            for later in self.connection.execute(following.order_by(segments.c.id.desc())).all():
                text += "" if later.language in UNSPACED and not text[-1].isascii() else " "
                words += find_words(later.text, len(text))
                text += later.text
                ends[len(text)] = later.end
                if not later.runs_on or len(words) >= num_own + reach:
                    break
            match = query.match(words, num_own, language)
        if not match:
            return None, 0
        length = min(length for length in ends if length >= match.spans[-1][1])
        hit = Hit(
            job_id=job.id,
            batch_id=job.batch_id,
            source=locations.display(job.source),
            transcribed_at=job.created_at,
            start=row.start,
            end=ends[length],
            text=text[:length],
            language=row.language,
            speaker=row.speaker,
            speaker_name=row.speaker_name,
            highlights=match.spans,
        )
        return hit, match.score


def _is_said_by(row: Row[Any], speaker: str | None) -> bool:
    known = filter(None, (row.speaker, row.speaker_name))
    return not speaker or speaker.casefold() in map(str.casefold, known)

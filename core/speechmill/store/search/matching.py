"""Ask SQLite's FTS5 or PostgreSQL's GIN for the segments that meet a condition, newest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, Select, cast, column, literal, or_, select, table
from sqlalchemy.dialects.postgresql import TSQUERY

from speechmill.store.search.indexing import PLACE_BITS, id_range
from speechmill.store.search.terms import RANGE_SIZE, Condition, Prefix, in_ranges
from speechmill.store.tables import FTS_TABLE, segments

SHOWN = segments.c[
    "id", "document_id", "start", "end", "language", "text", "runs_on", "speaker", "speaker_name"
]
_FTS = table(FTS_TABLE, column("rowid"), column(FTS_TABLE))
_FTS5 = {"and": " AND ", "or": " OR ", "prefix": "*"}
_TSQUERY = {"and": " & ", "or": " | ", "prefix": ":*"}
_MAX_AT_ONCE = 1000
_MAX_SORTED = 5000


@dataclass(frozen=True)
class Matching:
    connection: Connection
    conditions: Sequence[Condition]  # of which one must hold
    document_ids: Select[Any] | None  # None for all
    count: int  # how many the caller is likely to need

    def between(self, lowest: int, highest: int) -> Iterator[Sequence[Row[Any]]]:
        is_sqlite = self.connection.dialect.name == "sqlite"
        return (self._fts5 if is_sqlite else self._gin)(lowest, highest)

    def _fts5(self, lowest: int, highest: int) -> Iterator[Sequence[Row[Any]]]:
        key, count = _FTS.c.rowid, self.count
        query = (
            select(*SHOWN)
            .select_from(_FTS.join(segments, segments.c.id == key))
            .where(
                _FTS.c[FTS_TABLE].op("MATCH")(_spell(Condition("or", self.conditions), '"', _FTS5))
            )
            .where(*self._within(key.op(">>")(PLACE_BITS)))
            .order_by(key.desc())
        )
        while True:
            some = query.where(key.between(lowest, highest)).limit(count)
            yield (rows := self.connection.execute(some).all())
            if len(rows) < count:
                return
            highest, count = rows[-1].id - 1, min(4 * count, _MAX_AT_ONCE)

    def _gin(self, lowest: int, highest: int) -> Iterator[Sequence[Row[Any]]]:
        """GIN gives its rows in no order. So it is asked for ever more documents, going back."""
        span, growth, count = RANGE_SIZE, 4, self.count
        while highest >= lowest:
            start = max(lowest, id_range((highest >> PLACE_BITS) - span + 1, 0)[0])
            ids = self._unordered(start, highest, _MAX_SORTED if span > RANGE_SIZE else None)
            if len(ids) == _MAX_SORTED and span > RANGE_SIZE:
                span, growth = span // 4, 1
                continue
            ids.sort(reverse=True)
            while ids:
                query = select(*SHOWN).where(segments.c.id.in_(ids[:count]))
                yield self.connection.execute(query.order_by(segments.c.id.desc())).all()
                ids, count = ids[count:], min(4 * count, _MAX_AT_ONCE)
            highest, span, growth = start - 1, span * growth, 4

    def _unordered(self, lowest: int, highest: int, limit: int | None) -> list[int]:
        ranges = in_ranges(lowest >> PLACE_BITS, highest >> PLACE_BITS)
        # Apart, since GIN skips ahead only by terms that the whole of a query needs.
        spelled = (_spell(Condition("and", [c, ranges]), "'", _TSQUERY) for c in self.conditions)
        # The planner is shown neither the terms nor the limit. It cannot judge hashed terms, and
        # would scan the table in the hope of early matches.
        asked = (select(cast(literal(text), TSQUERY)).scalar_subquery() for text in spelled)
        holds = or_(*map(segments.c.terms.bool_op("@@"), asked))
        matches = select(*segments.c["id", "document_id"]).where(holds)
        found = matches.cte().prefix_with("MATERIALIZED")
        query = select(found.c.id).where(found.c.id.between(lowest, highest))
        query = query.where(*self._within(found.c.document_id))
        return list(self.connection.scalars(query.limit(limit)))

    def _within(self, document_id: Any) -> list[Any]:
        return [] if self.document_ids is None else [document_id.in_(self.document_ids)]


def _spell(condition: Condition | str, quote: str, operators: dict[str, str]) -> str:
    """A term has only letters, digits and marks, so nothing in one can end its quotes."""
    if isinstance(condition, str):
        return quote + condition + quote + operators["prefix"] * isinstance(condition, Prefix)
    parts = [_spell(part, quote, operators) for part in condition.parts]
    return parts[0] if len(parts) == 1 else f"({operators[condition.operator].join(parts)})"

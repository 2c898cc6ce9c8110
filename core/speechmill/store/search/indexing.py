"""Keep the search index. A transcript enters it in the commit in which its job succeeds."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, String, bindparam, func, select, update

from speechmill.store.database import Database
from speechmill.store.search.terms import NUM_FOLLOWING, range_terms, segment_terms, speaker_term
from speechmill.store.search.words import words_of
from speechmill.store.tables import documents, jobs, segments
from speechmill.transcript.document import Segment, Transcript

# A segment's id is its document's and then its place, counted down. So ids from high to low give
# the newest transcript first, each from its start.
PLACE_BITS = 24
_MAX_PAUSE_SECONDS = 10  # no phrase runs across a longer one

_KEY = bindparam("key", type_=String)
_READ_AT = select(jobs.c.started_at).where(jobs.c.id == bindparam("job")).scalar_subquery()
_LINK = update(jobs).where(jobs.c.id == bindparam("job"))


class Document(NamedTuple):
    result_key: str
    content_hash: str | None
    transcript: Transcript


def id_range(first_document: int, last_document: int) -> tuple[int, int]:
    return first_document << PLACE_BITS, ((last_document + 1) << PLACE_BITS) - 1


class Index:
    def __init__(self, database: Database) -> None:
        self._database = database
        time = func.coalesce(_READ_AT, 0.0)
        self._add = (
            database.upsert(documents)
            .values(used_at=time)
            .on_conflict_do_nothing()
            .returning(documents.c.id)
        )
        same = documents.c.result_key == _KEY
        self._touch = update(documents).where(same).values(used_at=time).returning(documents.c.id)

    def add(self, connection: Connection, job_id: str, document: Document) -> None:
        document_id = self._enter(connection, job_id, document)
        connection.execute(_LINK, {"job": job_id, "document_id": document_id})

    def _enter(self, connection: Connection, job_id: str, document: Document) -> int | None:
        given = {
            "job": job_id,
            "result_key": document.result_key,
            "recording_key": (document.content_hash or document.result_key)[:32],
            "task": document.transcript.provenance.options.task,
        }
        document_id: int | None = connection.scalar(self._add, given)
        if document_id is None:
            document_id = connection.scalar(
                self._touch, {"key": document.result_key, "job": job_id}
            )
        else:
            rows = self._rows(document_id, document.transcript)
            self._database.insert_many(connection, segments, rows)
        return document_id

    def _rows(self, document_id: int, transcript: Transcript) -> list[dict[str, Any]]:
        """From the last segment to the first: FTS5 is quick only while ids rise."""
        spoken = [
            (segment, words)
            for segment in sorted(transcript.segments, key=lambda segment: segment.channel or 0)
            if (words := words_of(segment.text))
        ]
        spelling, ranges = ("{}", []) if self._database.file else ("'{}'", range_terms(document_id))
        rows: list[dict[str, Any]] = []
        following: list[str] = []
        later: Segment | None = None
        names = transcript.names
        for segment, words in reversed(spoken):
            if later and not _runs_on(segment, later):
                following = []
            terms = segment_terms(words, following, segment.language) + ranges
            name = names.get(segment.speaker or "")
            terms += map(speaker_term, filter(None, (segment.speaker, name)))
            rows.append(
                {
                    "id": (document_id << PLACE_BITS) + len(rows),
                    "document_id": document_id,
                    "start": segment.start,
                    "end": segment.end,
                    "language": segment.language,
                    "text": segment.text.replace("\0", " "),
                    "speaker": segment.speaker,
                    "speaker_name": name,
                    "runs_on": bool(following),
                    "terms": " ".join(map(spelling.format, terms)),
                }
            )
            following, later = [*words, *following][:NUM_FOLLOWING], segment
        return rows


def _runs_on(segment: Segment, later: Segment) -> bool:
    is_same = (later.channel, later.speaker) == (segment.channel, segment.speaker)
    return is_same and later.start - segment.end <= _MAX_PAUSE_SECONDS

"""Keep the search index. A transcript enters it in the commit in which its job succeeds."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, String, bindparam, delete, func, select, update

from speechmill.store.database import Database
from speechmill.store.search.stems import stem
from speechmill.store.search.terms import (
    NUM_FOLLOWING,
    range_terms,
    segment_terms,
    speaker_term,
    stem_term,
)
from speechmill.store.search.words import find_words, words_of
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

    def replace(self, connection: Connection, result_key: str, transcript: Transcript) -> None:
        """If the result is in the index at all."""
        its = select(documents.c.id).where(documents.c.result_key == result_key)
        if (document_id := connection.scalar(its)) is not None:
            connection.execute(delete(segments).where(segments.c.document_id == document_id))
            self._database.insert_many(connection, segments, self._rows(document_id, transcript))

    def _rows(self, document_id: int, transcript: Transcript) -> list[dict[str, Any]]:
        """From the last segment to the first: FTS5 is quick only while ids rise."""
        in_order = sorted(transcript.segments, key=lambda segment: segment.origin)
        spoken, names = [each for each in in_order if words_of(each.text)][::-1], transcript.names
        rows = [
            {
                "id": (document_id << PLACE_BITS) + place,
                "document_id": document_id,
                "start": segment.start,
                "end": segment.end,
                "language": segment.language,
                "text": segment.text.replace("\0", " "),
                "speaker": segment.speaker,
                "speaker_name": names.get(segment.speaker or ""),
                "runs_on": place > 0 and _runs_on(segment, spoken[place - 1]),
            }
            for place, segment in enumerate(spoken)
        ]
        task = transcript.provenance.options.task
        return with_terms(rows, task, is_sqlite=bool(self._database.file))


def text_language(spoken: str, task: str) -> str:
    return "en" if task == "translate" else spoken


def with_terms(rows: list[dict[str, Any]], task: str, *, is_sqlite: bool) -> list[dict[str, Any]]:
    """Of one document, in the order of their ids."""
    following: list[str] = []
    for row in rows:
        found, language = find_words(row["text"]), text_language(row["language"], task)
        words, following = [word.text for word in found], following * bool(row["runs_on"])
        terms = segment_terms(words, following, row["language"])
        stems = dict.fromkeys(stem(word.spelling, language) for word in found)
        terms += (stem_term(each, language) for each in stems if each)
        terms += map(speaker_term, filter(None, (row["speaker"], row["speaker_name"])))
        if not is_sqlite:
            terms = [f"'{term}'" for term in (*terms, *range_terms(row["document_id"]))]
        row["terms"], following = " ".join(terms), [*words, *following][:NUM_FOLLOWING]
    return rows


def _runs_on(segment: Segment, later: Segment) -> bool:
    is_same = (later.origin, later.speaker) == (segment.origin, segment.speaker)
    return is_same and later.start - segment.end <= _MAX_PAUSE_SECONDS

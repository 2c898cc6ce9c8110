"""Search a server or this machine's database, and print the hits."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Protocol

import typer

from speechmill.errors import ApiError, UsageError
from speechmill.schemas.responses import Hit, Hits
from speechmill.settings import Settings
from speechmill.store.search.query import MAX_CHARACTERS
from speechmill.transcript.options import Options
from speechmill_cli.flags import values
from speechmill_cli.server import connect
from speechmill_cli.terminal.text import note, plain, say, short

_PAGE_SIZE = 200


class Find(Protocol):
    def __call__(
        self,
        query: str,
        *,
        batch: str | None,
        language: str | None,
        speaker: str | None,
        limit: int,
        cursor: str | None,
    ) -> Hits: ...


@contextmanager
def open_search(url: str | None, is_local: bool) -> Iterator[Find]:
    settings, client = values.settings(), None
    if url and is_local:
        raise UsageError("give --server or --local, not both")
    try:
        client = None if is_local else connect(settings, url)
    except ApiError as error:
        is_named = url or "server_url" in settings.model_fields_set
        if is_named or error.code not in ("unreachable", "http_error"):
            raise
    if client:
        yield client.search_page
    else:
        yield from _local(settings)


def _local(settings: Settings) -> Iterator[Find]:
    from speechmill.store.reader import Reader
    from speechmill.store.search.hits import Search
    from speechmill_cli.store import open_store, store_exists

    if not store_exists(settings):
        raise UsageError("nothing has been transcribed here yet; --server names a server to search")
    with open_store(settings) as database:

        def find(
            query: str,
            *,
            batch: str | None,
            language: str | None,
            speaker: str | None,
            limit: int,
            cursor: str | None,
        ) -> Hits:
            if batch:
                Reader(database).require_batch(batch)
            return Search(database).find(
                query,
                batch_id=batch,
                language=language,
                speaker=speaker,
                limit=limit,
                cursor=cursor,
            )

        yield find


def print_hits(
    find: Find,
    words: Sequence[str],
    batch: str | None,
    language: str | None,
    speaker: str | None,
    limit: int,
    as_json: bool,
) -> None:
    # The shell has taken the quotes off a phrase.
    query = " ".join(f'"{w}"' if len(w.split()) > 1 and '"' not in w else w for w in words)
    query = query.encode(errors="replace").decode()
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"a search may have at most {MAX_CHARACTERS:,} characters")
    if len((asked := values.checked(Options, {"language": language})).languages) > 1:
        raise UsageError("--language: a search takes one language")
    language = asked.language
    left, cursor = limit, None
    while True:
        size = min(left, _PAGE_SIZE)
        page = find(
            query, batch=batch, language=language, speaker=speaker, limit=size, cursor=cursor
        )
        for hit in page.items:
            if as_json:
                say(json.dumps(hit.model_dump()))
            else:
                _print(hit)
        left, cursor = left - len(page.items), page.next_cursor
        if not (left and cursor):
            break
    if cursor:
        note("There may be more: raise --limit.")
    elif left == limit:
        note("Nothing was found.")


def _print(hit: Hit) -> None:
    line, done = plain(f"{short(hit.source)}  {timedelta(seconds=int(hit.start))}  "), 0
    line += plain(f"{hit.speaker_name or hit.speaker}: ") if hit.speaker else ""
    for start, end in hit.highlights if sys.stdout.isatty() else []:
        line += plain(hit.text[done:start]) + typer.style(plain(hit.text[start:end]), bold=True)
        done = end
    print(line + plain(hit.text[done:]), flush=True)

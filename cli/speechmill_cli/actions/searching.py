"""Search a server or this machine's database, and print the hits."""

import json
import sys
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import typer

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import UsageError
from speechmill.schemas.responses import Hit, Hits
from speechmill.schemas.search import Filters
from speechmill.store.database import Database
from speechmill.store.reader import Reader
from speechmill.store.search.hits import Search
from speechmill.store.search.query import MAX_CHARACTERS
from speechmill_cli.actions.archive import open_archive
from speechmill_cli.flags import values
from speechmill_cli.terminal.text import note, plain, say, short

_PAGE_SIZE = 200


def search(
    words: Sequence[str],
    flags: dict[str, Any],
    limit: int,
    url: str | None,
    is_local: bool,
    as_json: bool,
) -> None:
    # The shell has taken the quotes off a phrase.
    query = " ".join(f'"{w}"' if len(w.split()) > 1 and '"' not in w else w for w in words)
    query = query.encode(errors="replace").decode()
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"a search may have at most {MAX_CHARACTERS:,} characters")
    if (folder := flags.get("folder")) and not locations.has_scheme(folder):
        flags["folder"] = str(Path(folder).expanduser().resolve())
    filters, left, cursor = values.checked(Filters, flags), limit, None
    with open_archive(values.settings(), url, is_local) as archive:
        while True:
            page = _page(archive, query, filters, min(left, _PAGE_SIZE), cursor)
            for hit in page.items:
                if as_json:
                    say(json.dumps(hit.model_dump(mode="json")))
                else:
                    _print(hit)
            left, cursor = left - len(page.items), page.next_cursor
            if not (left and cursor):
                break
    if cursor:
        note("There may be more: raise --limit.")
    elif left == limit:
        note("Nothing was found.")


def _page(
    archive: Client | Database, query: str, filters: Filters, limit: int, cursor: str | None
) -> Hits:
    if isinstance(archive, Client):
        return archive.search_page(query, limit=limit, cursor=cursor, **dict(filters))
    if filters.batch:
        Reader(archive).require_batch(filters.batch)
    return Search(archive).find(query, filters, limit, cursor)


def _print(hit: Hit) -> None:
    line, done = plain(f"{short(hit.source)}  {timedelta(seconds=int(hit.start))}  "), 0
    line += plain(f"{hit.speaker_name or hit.speaker}: ") if hit.speaker else ""
    for start, end in hit.highlights if sys.stdout.isatty() else []:
        line += plain(hit.text[done:start]) + typer.style(plain(hit.text[start:end]), bold=True)
        done = end
    print(line + plain(hit.text[done:]), flush=True)

"""Search over a large archive, through the API.

    python -m benchmarks.search [--segments N] [--only sqlite|postgresql]

The text is made up: words by Zipf's law, and a tenth of the files in Chinese characters. The peer
is the same database's stock full-text index over the same text, asked directly for its newest 20
rows. Nothing else should be running.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from sqlalchemy import URL, text

from benchmarks.service import row
from harness.cluster import Cluster
from harness.records import entry, service_batch, transcript
from harness.servers import Postgres
from speechmill.schemas.responses import JobState
from speechmill.store.batches.entries import job_row
from speechmill.store.database import Database
from speechmill.store.search.indexing import Document, Index
from speechmill.store.tables import jobs, results
from speechmill_migrations.upgrade import upgrade

_PER_FILE, _NUM_BATCHES, _LIMIT = 500, 10, 20
_JOB = {"listing": 1, "model": "", "priority": 0, "created_at": 0, "finished_at": 0}
_WORDS = [f"w{rank}" for rank in range(1, 100_001)]
_HAN = [chr(0x4E00 + rank) for rank in range(3000)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_PEER = {
    "sqlite": (
        "CREATE VIRTUAL TABLE peer USING fts5(text)",
        "INSERT INTO peer (rowid, text) SELECT id, text FROM segments",
        "SELECT text FROM peer WHERE peer MATCH :q ORDER BY rowid DESC LIMIT 20",
    ),
    "postgresql": (
        "CREATE TABLE peer AS SELECT id, text, to_tsvector('simple', text) v FROM segments",
        "ALTER TABLE peer ADD PRIMARY KEY (id); CREATE INDEX ON peer USING gin (v); ANALYZE",
        "SELECT text FROM peer WHERE v @@ websearch_to_tsquery('simple', :q) "
        "ORDER BY id DESC LIMIT 20",
    ),
}


def texts(number: int) -> list[str]:
    rng = random.Random(number)
    joint, words = ("", _HAN) if number % 10 == 9 else (" ", _WORDS)
    weights = _WEIGHTS[: len(words)]
    return [
        joint.join(rng.choices(words, cum_weights=weights, k=rng.randint(5, 20)))
        for _ in range(_PER_FILE)
    ]


def fill(database: Database, num_files: int) -> list[str]:
    """Two batches at a time take turns, as they do on a worker."""
    batches, index = [service_batch(database, 0) for _ in range(_NUM_BATCHES)], Index(database)
    for number in range(num_files):
        file = entry(f"{number % 100}/{number}.wav", state=JobState.SUCCEEDED)
        batch_id = batches[number * _NUM_BATCHES // 2 // num_files * 2 + number // 10 % 2]
        made = transcript(*texts(number))
        for segment in made.segments if number % 10 == 9 else []:
            segment.language = "zh"
        result = {"storage_key": "", "audio_seconds": 0, "warnings": [], "created_at": 600 * number}
        key, number_in_batch = file.destination_key, {"number": number, "batch_id": batch_id}
        job = job_row(file) | number_in_batch | {"id": key, "result_key": key, **_JOB}
        with database.write() as connection:
            connection.execute(jobs.insert().values(job))
            connection.execute(results.insert().values(result_key=key, **result))
            index.add(connection, key, Document(key, None, made))
    return batches


def queries(num_files: int, batches: list[str]) -> Iterator[tuple[str, list[dict[str, str]]]]:
    rng = random.Random(0)

    def some(make: Callable[[], str], **filters: str) -> list[dict[str, str]]:
        return [{"q": make(), **filters} for _ in range(20)]

    def word(least: int, most: int) -> str:
        return rng.choice(_WORDS[least:most])

    def spoken(count: int, shift: int = 0) -> str:
        said = texts(rng.randrange(num_files // 10) * 10 + shift)
        if shift:
            return rng.choice(said)[:count]
        return " ".join(" ".join(said).split()[rng.randrange(1000) :][:count])

    yield "A common word", some(lambda: word(0, 20))
    yield "A middling word", some(lambda: word(100, 3000))
    yield "Eight common words", some(lambda: " ".join(rng.sample(_WORDS[:12], 8)))
    yield "A rare word", some(lambda: word(50_000, 100_000))
    yield "A common and a rare word", some(lambda: f"{word(0, 5)} {word(50_000, 100_000)}")
    yield "Three middling words", some(lambda: " ".join(word(20, 200) for _ in range(3)))
    yield "A phrase of 3 common words", some(lambda: f'"{word(0, 9)} {word(0, 9)} {word(0, 9)}"')
    yield "A phrase of 6 common words", some(lambda: f'"{" ".join(word(0, 6) for _ in "123456")}"')
    yield "A sentence that was said", some(lambda: f'"{spoken(8)}"')
    yield "The same without quotes", some(lambda: spoken(8))
    yield "Chinese, 2 characters", some(lambda: spoken(2, 9))
    yield "Chinese, 5 characters", some(lambda: spoken(5, 9))
    yield "A common word, oldest batch", some(lambda: word(0, 20), batch=batches[0])
    yield "A rare word, oldest batch", some(lambda: word(50_000, 100_000), batch=batches[0])
    yield "A prefix of 111 words", some(lambda: f"{word(99, 999)}*")
    yield "A prefix of 1,111 words", some(lambda: f"{word(9, 99)}*")
    yield "A common word, best first", some(lambda: word(0, 20), order="relevance")
    yield "A middling word, best first", some(lambda: word(100, 3000), order="relevance")
    yield (
        "Three middling words, best first",
        some(lambda: " ".join(word(20, 200) for _ in range(3)), order="relevance"),
    )
    yield "A common word, one folder", some(lambda: word(0, 20), folder="/in/7")
    yield "A rare word, one folder", some(lambda: word(50_000, 100_000), folder="/in/7")
    yield "A common word, the first day", some(lambda: word(0, 20), until="1970-01-01")
    yield "A common word, wrong language", some(lambda: word(0, 20), language="zh")


def milliseconds(
    ask: Callable[[dict[str, str]], object], asked: list[dict[str, str]]
) -> list[float]:
    times = []
    for query in asked:
        started = time.perf_counter()
        ask(query)
        times.append((time.perf_counter() - started) * 1000)
    return times


def measure(folder: Path, url: URL, num_files: int) -> None:
    database = Database(url)
    upgrade(database)
    started = time.monotonic()
    batches = fill(database, num_files)
    kind = url.get_backend_name()
    print(
        f"\n{kind}: {num_files * _PER_FILE:,} segments, made in {time.monotonic() - started:.0f} s"
    )
    *setup, peer_query = _PEER[kind]
    with database.write() as connection:
        for statement in setup:
            connection.exec_driver_sql(statement)
    row("Query", "Median ms", "Slowest of 20", "Stock index, median", "Cost ratio")
    row(*["---"] * 5)
    with closing(Cluster(folder, "benchmarks.no_model", database_url=url)) as cluster:
        cluster.serve("--no-worker")

        def ours(query: dict[str, str]) -> None:
            page = cluster.http.get("/v1/search", params=query | {"limit": _LIMIT}).json()
            assert len(page["items"]) == _LIMIT or page["next_cursor"] is None, "it was cut short"

        def peer(query: dict[str, str]) -> None:
            with database.read() as connection:
                connection.execute(text(peer_query), {"q": query["q"]}).all()

        ours({"q": _HAN[0]})
        for name, asked in queries(num_files, batches):
            times = milliseconds(ours, asked)
            median, beside = statistics.median(times), ["", ""]
            if len(asked[0]) == 1 and asked[0]["q"].isascii() and "*" not in asked[0]["q"]:
                bare = statistics.median(milliseconds(peer, asked))
                beside = [f"{bare:.1f}", f"{median / bare:.1f}"]
            row(name, f"{median:.0f}", f"{max(times):.0f}", *beside)
    database.close()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--segments", type=int, default=1_000_000)
    parser.add_argument("--only", choices=list(_PEER))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(Postgres(durable=True)) as postgres:
        for url in (URL.create("sqlite", database=f"{scratch}/a.db"), postgres.new_database()):
            if args.only in (None, url.get_backend_name()):
                measure(Path(scratch), url, args.segments // _PER_FILE)


if __name__ == "__main__":
    main()

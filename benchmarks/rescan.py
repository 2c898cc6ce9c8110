"""A schedule's run over a folder in which nothing has changed.

    python -m benchmarks.rescan [--files N]

Starts its own PostgreSQL (with fsync) and API. The peer is the listing alone: os.scandir, and a
stat of each file. Nothing else should be running. Linux only.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.service import peak_megabytes, row
from harness.cluster import Cluster
from harness.servers import Postgres
from harness.waiting import wait_until

_HASH = "0" * 64
_MADE = {
    "model": "openai/whisper-small",
    "revision": _HASH[:40],
    "precision": "int8",
    "options": {},
}
_DELIVER = f"""
    INSERT INTO ledger (destination_key, destination, source, source_version, content_hash,
        manifest, result_key, made, doubt, is_redone, asked_at, files, kept)
    SELECT destination_key, destination, source, source_version, '{_HASH}', '', id,
        '{json.dumps(_MADE)}', 0, false, created_at,
        '{json.dumps({"json": _HASH, "txt": _HASH})}', '[]'
    FROM jobs"""


def bare_listing_seconds(folder: Path) -> float:
    started = time.monotonic()
    for inner in os.scandir(folder):
        for entry in os.scandir(inner):
            entry.stat()
    return time.monotonic() - started


def measure(folder: Path, source: Path, num_files: int, database_url: object, name: str) -> None:
    folder.mkdir()
    settings = {"database_url": database_url, "allowed_roots": source.parent, "home": folder}
    with closing(Cluster(folder, "benchmarks.no_model", **settings)) as cluster:
        cluster.is_fresh = True
        client, api = cluster.client, cluster.serve("--no-worker")
        schedule = client.create_schedule(
            "all", "@yearly", source, output=folder / "out", paused=True
        )
        first = client.run_schedule(schedule.id)
        while client.batch(first.id).state == "listing":
            time.sleep(0.5)
        cluster.sql("UPDATE jobs SET state = 'succeeded', finished_at = created_at, doubt = 0")
        cluster.sql(_DELIVER)  # no output is written, so a run that looked for one would take it
        wait_until(lambda: client.batch(first.id).is_finished)
        api.terminate()
        api.wait()

        pid = cluster.serve("--no-worker").pid
        bare, before, started = bare_listing_seconds(source), peak_megabytes(pid), time.monotonic()
        run = client.wait_batch(client.run_schedule(schedule.id).id)
        seconds = time.monotonic() - started
        assert (run.summary.new, run.summary.skipped_because.unchanged) == (0, num_files)
        memory = f"{before:.0f} to {peak_megabytes(pid):.0f} MB"
        times = f"{seconds:.1f} s", f"{bare:.2f} s", f"{seconds / bare:.0f}"
        row(name, f"{num_files:,}", *times, memory)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--files", type=int, default=200_000)
    most = parser.parse_args().files
    row("Database", "Files", "Run", "Listing alone", "Cost ratio", "API's peak memory")
    row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as scratch, closing(Postgres(durable=True)) as postgres:
        source = Path(scratch, "in")
        for done, count in ((0, most // 10), (most // 10, most)):
            for number in range(done, count):
                (source / f"{number // 1000:04}").mkdir(parents=True, exist_ok=True)
                (source / f"{number // 1000:04}/recording-{number:07}.wav").write_text("-")
            for name, url in (
                ("SQLite", f"sqlite:///{scratch}/{count}.db"),
                ("PostgreSQL", postgres.new_database()),
            ):
                measure(Path(scratch, f"{name}-{count}"), source, count, url, name)


if __name__ == "__main__":
    main()

"""The service at the size of a large archive, with the model left out.

    python -m benchmarks.service [--sources N] [--seconds S]

Starts its own PostgreSQL (with fsync), Redis, API and worker on loopback. Each figure stands beside
that of the bare part under it, from the same run. Nothing else should be running. Linux only.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import psycopg

from harness.cluster import Cluster
from harness.servers import Postgres, Redis
from harness.waiting import wait_until
from speechmill.queue.broker import Broker
from speechmill_worker.runtime.consumer import Consumer

_NUM_FILES = 30_000  # of the sources, the first that really exist
_NUM_POLLS = 1000


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def p95_milliseconds(cluster: Cluster, paths: list[str]) -> float:
    times = []
    for path in paths:
        started = time.perf_counter()
        cluster.http.get(path).raise_for_status()
        times.append(time.perf_counter() - started)
    return statistics.quantiles(times, n=20)[-1] * 1000


def queue(cluster: Cluster, pid: int, sources: list[str]) -> str:
    manifest = cluster.folder / "list.txt"
    manifest.write_text("\n".join(sources))
    url = cluster.settings["database_url"].set(drivername="postgresql")
    with psycopg.connect(str(url)) as connection, connection.cursor() as cursor:
        started = time.monotonic()
        cursor.execute("CREATE TABLE bare (source text PRIMARY KEY)")
        with cursor.copy("COPY bare FROM STDIN") as copy:
            for source in sources:
                copy.write_row([source])
        connection.commit()
        bare = time.monotonic() - started

    started, early = time.monotonic(), 0.0
    batch = cluster.client.submit_batch(manifest=manifest, output=cluster.folder / "out")
    while batch.state == "listing":
        time.sleep(0.5)
        batch = cluster.client.batch(batch.id)
        if batch.counts.queued <= len(sources) / 10:
            early = peak_megabytes(pid)
    seconds = time.monotonic() - started
    assert cluster.sql("SELECT count(*) FROM jobs WHERE state = 'queued'") == [(len(sources),)]
    name = f"Queue {len(sources):,} sources"
    row(name, f"{seconds:.0f} s", f"COPY of the names: {bare:.1f} s", f"{seconds / bare:.0f}")
    row("API's peak memory", f"{peak_megabytes(pid):.0f} MB", f"at a tenth: {early:.0f} MB", "")
    return batch.id


def poll(cluster: Cluster, batch_id: str, job_ids: list[str], when: str) -> None:
    bare = p95_milliseconds(cluster, ["/healthz"] * _NUM_POLLS)
    for name, paths in (
        ("Job", [f"/v1/jobs/{job_id}" for job_id in job_ids]),
        ("Batch", [f"/v1/batches/{batch_id}"] * _NUM_POLLS),
    ):
        ours = p95_milliseconds(cluster, paths)
        reference = f"/healthz: {bare:.1f} ms"
        row(f"{name} poll {when}, p95", f"{ours:.1f} ms", reference, f"{ours / bare:.1f}")


async def long_polls(cluster: Cluster, pid: int, job_ids: list[str]) -> None:
    """Each waits for a job of its own. They end when all those jobs are cancelled at once."""

    async def wait_for(job_id: str) -> str:
        reader, writer = await asyncio.open_connection("127.0.0.1", cluster.port)
        head = f"GET /v1/jobs/{job_id}?wait=120 HTTP/1.1\r\nHost: localhost\r\nConnection: close"
        writer.write(f"{head}\r\n\r\n".encode())
        answer = await reader.read()
        writer.close()
        return json.loads(answer.partition(b"\r\n\r\n")[2])["state"]

    polls = [asyncio.create_task(wait_for(job_id)) for job_id in job_ids]
    await asyncio.sleep(8)
    num_waiting = sum(not task.done() for task in polls)
    threads = len(list(Path(f"/proc/{pid}/task").iterdir()))
    ours = p95_milliseconds(cluster, [f"/v1/jobs/{job_id}" for job_id in job_ids])
    ids = ", ".join(f"'{job_id}'" for job_id in job_ids)
    started = time.monotonic()
    cluster.sql(
        f"UPDATE jobs SET state = 'cancelled', finished_at = created_at WHERE id IN ({ids})"
    )
    assert set(await asyncio.gather(*polls)) == {"cancelled"}
    seconds = time.monotonic() - started
    facts = f"{num_waiting:,}, with {threads} threads; all answered in {seconds:.1f} s"
    row("Long polls waiting at once", facts, "", "")
    row("Job poll beside them, p95", f"{ours:.1f} ms", "", "")


async def batch_polls(cluster: Cluster, sources: list[str]) -> None:
    """Of the largest batch that is counted anew for each request."""
    (manifest := cluster.folder / "small.txt").write_text("\n".join(sources[-20_000:]))
    batch = cluster.client.submit_batch(manifest=manifest).id
    wait_until(lambda: cluster.client.batch(batch).state == "running")
    other = [f"/v1/jobs/{next(cluster.client.jobs(batch=batch)).id}"] * _NUM_POLLS
    before, writers = p95_milliseconds(cluster, other), []
    for _ in range(200):
        writers.append((await asyncio.open_connection("127.0.0.1", cluster.port))[1])
        writers[-1].write(
            f"GET /v1/batches/{batch}?wait=120 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        )
    await asyncio.sleep(1)
    ours = p95_milliseconds(cluster, other)
    name = "Job poll beside 200 long polls of one batch, p95"
    row(name, f"{ours:.1f} ms", f"without them: {before:.1f} ms", f"{ours / before:.1f}")
    for writer in writers:
        writer.close()
    cluster.client.cancel_batch(batch)
    cluster.client.wait_batch(batch)


def bare_celery_rate(url: str, count: int = 5000) -> float:
    broker, done = Broker(url), threading.Semaphore(0)
    consumer = Consumer(broker, ["bare"], 28, lambda *_: done.release())
    broker.send("bare", "")
    done.acquire()
    started = time.monotonic()
    for _ in range(count):
        broker.send("bare", "")
    for _ in range(count):
        done.acquire()
    seconds = time.monotonic() - started
    consumer.stop(5)
    return count / seconds


def complete(
    cluster: Cluster, redis: Redis, batch_id: str, job_ids: list[str], seconds: int
) -> None:
    def num_done() -> int:
        return cluster.sql("SELECT count(*) FROM jobs WHERE state = 'succeeded'")[0][0]

    bare = bare_celery_rate(redis.url)
    cluster.worker()
    wait_until(num_done)
    before, started, deepest = num_done(), time.monotonic(), 0
    while time.monotonic() - started < seconds:
        deepest = max(deepest, redis.num_messages())
        time.sleep(0.05)
    rate = (num_done() - before) / (time.monotonic() - started)
    assert not cluster.sql("SELECT 1 FROM jobs WHERE state = 'failed'"), "it ran out of files"
    row(
        "Jobs a second, one worker",
        f"{rate:.0f}",
        f"empty Celery tasks: {bare:.0f}",
        f"{bare / rate:.0f}",
    )
    row("Most messages in Redis", f"{deepest}", "", "")
    poll(cluster, batch_id, job_ids, "under that load")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--sources", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=40, help="of completing jobs")
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(Postgres(durable=True)) as postgres,
        closing(Redis()) as redis,
    ):
        folder = Path(scratch)
        sources = [f"in/{n // 1000:04}/recording-{n:07}.wav" for n in range(args.sources)]
        for source in sources[:_NUM_FILES]:
            (folder / source).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).write_text(source)  # each different, or one would do for all
        cluster = Cluster(
            folder,
            "benchmarks.no_model",
            model="openai/whisper-tiny",
            database_url=postgres.new_database(),
            broker_url=redis.url,
            storage_url=folder / "store",
            allowed_roots=folder,
        )
        cluster.is_fresh = True
        with closing(cluster):
            pid = cluster.serve("--no-worker").pid
            print("| Measure | speechmill | The bare part | Cost ratio |\n|---|---|---|---|")
            batch_id = queue(cluster, pid, sources)
            job_ids = [job_id for (job_id,) in cluster.sql("SELECT id FROM jobs")]
            job_ids = random.Random(0).sample(job_ids, _NUM_POLLS)
            poll(cluster, batch_id, job_ids, "at rest")
            asyncio.run(long_polls(cluster, pid, job_ids))
            asyncio.run(batch_polls(cluster, sources))
            complete(cluster, redis, batch_id, job_ids, args.seconds)


if __name__ == "__main__":
    main()

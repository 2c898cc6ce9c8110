"""Many jobs under seeded random faults, with the model left out.

    python -m benchmarks.soak [--jobs N] [--seed N] [--every SECONDS]

Starts its own PostgreSQL, Redis, SeaweedFS, two API replicas and two workers on loopback. One
replica and one worker are never killed, so that their memory can be followed. It exits with an
error if a job is lost, done twice or failed. Linux only.
"""

import argparse
import json
import random
import re
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from harness.cluster import Cluster
from harness.relay import Relay
from harness.servers import Postgres, Redis, Seaweed, free_ports

_LEASE_SECONDS = 6
_NUM_READ_BACK = 500


def megabytes(pid: int) -> int:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1000


class Faults:
    """Each is a context, in which the fault lasts."""

    def __init__(self, cluster: Cluster, postgres: Postgres, redis: Redis, relay: Relay) -> None:
        self._cluster, self._redis, [self._port] = cluster, redis, free_ports(1)
        self._worker, self._api = cluster.worker(), self._start_api()
        self.all = {
            "kill a worker": lambda: self._replace_worker(signal.SIGKILL),
            "stop a worker": lambda: self._replace_worker(signal.SIGTERM),
            "freeze a worker": self._freeze_worker,
            "kill a replica": self._replace_api,
            "flush Redis": self._flush,
            "crash Redis": lambda: self._without(redis),
            "crash PostgreSQL": lambda: self._without(postgres),
            "cut off S3": lambda: self._without(relay),
        }

    def _start_api(self):
        return self._cluster.start("serve", "--no-worker", "--port", self._port)

    @contextmanager
    def _without(self, server):
        server.kill()
        yield
        server.start()

    @contextmanager
    def _replace_worker(self, number: int):
        self._worker.send_signal(number)
        yield
        self._worker.wait()
        self._worker = self._cluster.start("worker")

    @contextmanager
    def _freeze_worker(self):
        self._worker.send_signal(signal.SIGSTOP)
        yield
        self._worker.send_signal(signal.SIGCONT)

    @contextmanager
    def _replace_api(self):
        self._api.kill()
        yield
        self._api.wait()
        self._api = self._start_api()

    @contextmanager
    def _flush(self):
        self._redis.client.flushall()
        yield


def soak(cluster: Cluster, faults: Faults, batch_id: str, pids: list[int], given) -> None:
    chance, done, memory = random.Random(given.seed), Counter[str](), {}
    order: list[str] = []
    started, due = time.monotonic(), 0.0
    while not (batch := cluster.client.batch(batch_id)).is_finished:
        memory[5 * batch.counts.succeeded // given.jobs] = list(map(megabytes, pids))
        if time.monotonic() < due:
            time.sleep(1)
            continue
        order = order or chance.sample(sorted(faults.all), len(faults.all))
        with faults.all[name := order.pop()]():
            time.sleep(chance.uniform(0.5, 1.5 * _LEASE_SECONDS))
        done[name] += 1
        due = time.monotonic() + chance.uniform(0, 2 * given.every)
    print(f"{given.jobs:,} jobs in {time.monotonic() - started:.0f} s, with {done.total()} faults:")
    print(", ".join(f"{name} {count}" for name, count in sorted(done.items())))
    for place, name in enumerate(["API", "Worker"]):
        sizes = [str(each[place]) for _, each in sorted(memory.items())]
        print(f"{name}'s memory after each fifth: {', '.join(sizes)} MB")


def verify(cluster: Cluster, s3: Seaweed, prefix: str, names: list[str]) -> None:
    def number(query: str) -> int:
        return cluster.sql(query)[0][0]

    finished = Counter(e["job_id"] for p in cluster.processes for e in p.events("job_succeeded"))
    stored = {f"results/{name}" for name in s3.names(f"{prefix}/store/results")}
    results = {key for (key,) in cluster.sql("SELECT storage_key FROM results")}
    outputs = set(s3.names(f"{prefix}/out"))
    some = random.Random(0).sample(sorted(outputs), min(_NUM_READ_BACK, len(outputs)))
    sources = {n: json.loads(s3.get(f"{prefix}/out/{n}"))["provenance"]["source"] for n in some}
    faults = {
        "jobs that did not succeed": number("SELECT count(*) FROM jobs WHERE state != 'succeeded'"),
        "jobs too many or too few": number("SELECT count(*) FROM jobs") - len(names),
        "jobs finished twice": sum(count > 1 for count in finished.values()),
        "results too many or too few": len(results) - len(names),
        "results lost from storage": len(results - stored),
        "outputs missing or stray": len(outputs ^ {f"{name}.json" for name in names}),
        "outputs of another source": sum(not f"{s}.json".endswith(n) for n, s in sources.items()),
        "files miscounted in the throughput": number("SELECT sum(num_files) FROM activity")
        - len(names),
    }
    print("\n".join(f"{count} {name}" for name, count in faults.items()))
    print(f"{number('SELECT sum(attempt - 1) FROM jobs')} attempts were repeated.")
    print(f"{number('SELECT sum(num_failures) FROM jobs')} tries were used up.")
    print(f"{len(stored - results)} objects in storage have no owner.")
    if any(faults.values()):
        raise SystemExit("The soak has failed.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=float, default=25, help="the mean time between faults")
    given = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres, redis, s3 = (
            stack.enter_context(closing(k())) for k in (Postgres, Redis, Seaweed)
        )
        relay, prefix = stack.enter_context(closing(Relay(s3.port))), s3.new_prefix()
        names = [f"{n // 1000:03}/{n:07}.wav" for n in range(given.jobs)]
        for name in names:
            (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "in" / name).write_text(name)  # each different, or one would do for all
        cluster = Cluster(
            folder,
            "benchmarks.no_model",
            s3.environment | {"AWS_ENDPOINT_URL": relay.url},
            model="openai/whisper-tiny",
            database_url=postgres.new_database(),
            broker_url=redis.url,
            storage_url=f"{prefix}/store",
            allowed_roots=f"{folder},{prefix}/out",
            lease_seconds=_LEASE_SECONDS,
        )
        cluster.is_fresh = True
        stack.callback(cluster.close)
        pids = [cluster.serve("--no-worker").pid, cluster.worker().pid]
        faults = Faults(cluster, postgres, redis, relay)
        batch = cluster.client.submit_batch(folder / "in", output=f"{prefix}/out", formats=["json"])
        soak(cluster, faults, batch.id, pids, given)
        verify(cluster, s3, prefix, names)


if __name__ == "__main__":
    main()

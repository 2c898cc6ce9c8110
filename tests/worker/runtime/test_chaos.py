"""Real processes die, freeze and lose their servers. No job may be lost or finished twice."""

import http.client
import os
import signal
import time
from collections import Counter
from contextlib import closing

import pytest

from harness.media import tagged
from harness.servers import free_ports
from harness.waiting import wait_until
from speechmill.queue.broker import Broker, queue_of
from speechmill.store.tables import new_id
from tests.service import WELCOME, copies, counts
from tests.web import web_server

THREADS = 6  # of a worker with two slots
SLOW, HOLD = {"prompt": "slow"}, {"prompt": "hold"}


def clips(cluster, number, options=None):
    folder = copies(cluster.folder / new_id(), [f"{n}.mp3" for n in range(number)])
    return cluster.client.submit_batch(folder, options).id


def running(cluster):
    return len(list(cluster.client.jobs(state="running")))


def assert_sound(cluster, s3, num_workers=1):
    """Everything has succeeded with one result each, and every thread takes work again."""
    wait_until(lambda: not cluster.sql("SELECT 1 FROM batches WHERE finished_at IS NULL"))
    wait_until(lambda: not cluster.sql("SELECT 1 FROM jobs WHERE finished_at IS NULL"))
    keys = cluster.sql("SELECT storage_key FROM jobs LEFT JOIN results USING (result_key)")
    assert cluster.sql("SELECT DISTINCT state FROM jobs") == [("succeeded",)]
    stored = s3.names(f"{cluster.prefix}/store/results")
    assert {f"results/{name}" for name in stored} == {key for (key,) in keys}
    assert cluster.sql("SELECT count(*) FROM windows") == [(0,)]

    (cluster.folder / "go").unlink(missing_ok=True)
    batch = clips(cluster, THREADS * num_workers, HOLD)
    wait_until(lambda: running(cluster) == THREADS * num_workers, 60)
    (cluster.folder / "go").touch()
    assert counts(cluster.client.wait_batch(batch, timeout=60)) == {
        "succeeded": THREADS * num_workers
    }


def assert_undisturbed(cluster, worker):
    """No try was used up, and a job began again only if it had been handed back."""

    def times(event):
        return Counter(record["job_id"] for record in worker.events(event))

    once = Counter(job_id for (job_id,) in cluster.sql("SELECT id FROM jobs"))
    wait_until(lambda: times("job_succeeded") == times("job_started") - times("job_left") == once)
    assert cluster.sql("SELECT sum(num_failures), sum(num_losses) FROM jobs") == [(0, 0)]
    assert worker.poll() is None


def test_workers_that_die_at_each_step_lose_nothing(cluster, s3):
    cluster.serve("--no-worker")
    folder = copies(cluster.folder / "in", ["a.mp3"])
    batch = cluster.client.submit_batch(folder, output=cluster.folder / "out").id
    for fault in ("die-after claim", "die-before record", "die-after record", "die-before succeed"):
        # With one home folder, the next worker need not wait for the lease.
        worker = cluster.start(
            "worker", environment={"STANDIN_FAULT": fault}, home=cluster.folder / "home"
        )
        assert worker.wait(60) == -signal.SIGKILL
    cluster.worker()
    assert counts(cluster.client.wait_batch(batch, timeout=60)) == {"succeeded": 1}
    assert cluster.sql("SELECT attempt, num_failures FROM jobs") == [(5, 0)]
    assert sorted(path.name for path in cluster.folder.glob("out/*")) == ["a.mp3.json", "a.mp3.txt"]
    assert_sound(cluster, s3)


def test_a_long_file_goes_from_worker_to_worker(cluster, s3, long_file):
    """Through SIGTERM, SIGKILL and a freeze, while a client follows its text."""
    client = cluster.client
    cluster.serve("--no-worker")
    job = client.submit(long_file, SLOW).id
    events = client.events(job)
    streamed = []

    def read_two_more():
        goal = len(streamed) + 2
        while len(streamed) < goal:
            if hasattr(item := next(events), "text"):
                streamed.append(item)

    stopped = cluster.worker(slots=1, lease_seconds=3600)
    read_two_more()
    stopped.terminate()
    assert stopped.wait(20) == 0
    assert cluster.sql("SELECT state, num_failures, num_losses FROM jobs") == [("queued", 0, 0)]
    assert client.workers() == []

    killed = cluster.worker(slots=1)
    read_two_more()
    killed.kill()
    frozen = cluster.worker(slots=1)
    read_two_more()
    frozen.send_signal(signal.SIGSTOP)
    last = cluster.worker()
    *rest, done = events
    assert (done.state, done.attempt) == ("succeeded", 4)
    before = cluster.sql("SELECT * FROM jobs")
    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for("job_left").terminate()
    assert frozen.wait(20) == 0
    assert cluster.sql("SELECT * FROM jobs") == before

    transcript = client.result(job)
    assert streamed + [item for item in rest if hasattr(item, "text")] == transcript.segments
    times_read = Counter(cluster.windows_read())
    assert [times_read[segment.text] for segment in streamed] == [1] * 6
    assert transcript.text == client.transcribe(long_file).text
    assert last.events("job_succeeded")[0]["job_id"] == job
    assert_sound(cluster, s3)


@pytest.mark.parametrize(
    ("order", "code"),
    [("crash", "worker_lost"), ("hang the engine", "stalled"), ("hang the thread", "stalled")],
)
def test_a_file_that_breaks_workers_fails_alone(cluster, order, code):
    cluster.serve("--no-worker")
    copies(cluster.folder, [f"{n}.mp3" for n in range(8)])
    rows = "".join(f"{n}.mp3,{order if n == 2 else 'slow'}\n" for n in range(8))
    (cluster.folder / "list.csv").write_text(f"source,prompt\n{rows}")
    batch = cluster.client.submit_batch(manifest=cluster.folder / "list.csv").id
    worker = None

    def supervise():
        nonlocal worker
        if worker is None or worker.poll() is not None:
            worker = cluster.start("worker", home=cluster.folder / "home", stall_seconds=1)
        return cluster.client.batch(batch).is_finished

    wait_until(supervise)
    report = [(line.state, line.error and line.error.code) for line in cluster.client.report(batch)]
    assert report.pop(2)[0] == "failed"
    assert report == [("succeeded", None)] * 7
    [failed] = cluster.client.jobs(batch=batch, state="failed")
    assert failed.error.code in ({code} if order != "hang the engine" else {code, "worker_lost"})


def test_out_of_memory_and_a_wrong_clock_and_lost_replies(cluster, s3):
    cluster.serve("--no-worker")
    for fault in (
        "clock 86400",
        "clock -86400",
        *(f"lose-reply {s}" for s in ("claim", "record", "succeed")),
    ):
        worker = cluster.worker(fault=fault)
        batch = clips(cluster, 4, {"prompt": "greedy"})
        assert counts(cluster.client.wait_batch(batch, timeout=60)) == {"succeeded": 4}
        assert "shrinking the batch" in worker.log.read_text()
        worker.terminate()
        assert worker.wait(20) == 0
    assert cluster.sql("SELECT sum(num_failures), sum(num_losses), sum(attempt) FROM jobs") == [
        (0, 0, 22)
    ]
    cluster.worker()
    assert_sound(cluster, s3)


def test_redis_restarts_under_an_idle_a_partly_busy_and_a_full_worker(cluster, redis, s3):
    cluster.serve("--no-worker")
    worker = cluster.worker()
    for number in (0, 2, 20):
        (cluster.folder / "go").unlink(missing_ok=True)
        clips(cluster, number, HOLD)
        wait_until(lambda: running(cluster) >= min(number, THREADS))  # noqa: B023
        redis.kill()
        clips(cluster, 3)
        time.sleep(0.5)
        redis.start()
        (cluster.folder / "go").touch()
        assert_sound(cluster, s3)
    assert_undisturbed(cluster, worker)


def test_redis_is_flushed_frozen_and_fed_stale_messages(cluster, redis, s3, tiny):
    cluster.serve("--no-worker")
    worker = cluster.worker()
    clips(cluster, 30, SLOW)
    wait_until(lambda: running(cluster))
    for _ in range(20):
        redis.client.flushall()
        time.sleep(0.05)
    redis.process.send_signal(signal.SIGSTOP)
    submitted = cluster.client.submit(WELCOME)  # the API does not need Redis
    wait_until(lambda: not cluster.client.workers()[0].is_accepting)
    redis.process.send_signal(signal.SIGCONT)
    broker, queue = (
        Broker(redis.url),
        queue_of(cluster.sql("SELECT id FROM service")[0][0], tiny.name),
    )
    for job_id in [job.id for job in cluster.client.jobs()] * 2 + [new_id(), submitted.id]:
        broker.send(queue, job_id)
    broker.app.close()
    assert_sound(cluster, s3)
    assert_undisturbed(cluster, worker)


def test_the_database_is_away_for_longer_than_a_lease(cluster, postgres, s3, long_file):
    api, worker = cluster.serve("--no-worker"), cluster.worker()
    job = cluster.client.submit(long_file, SLOW).id
    clips(cluster, 10, SLOW)
    wait_until(lambda: cluster.client.job(job).progress > 0)
    postgres.kill()
    try:
        refused = cluster.http.get(f"/v1/jobs/{job}")
        statuses = [cluster.http.get(path).status_code for path in ("/healthz", "/readyz")]
        metrics = cluster.http.get("/metrics").text
        time.sleep(5)
    finally:
        postgres.start()
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "database_unavailable")
    assert statuses == [200, 503]
    assert "speechmill_database_up 0.0" in metrics
    assert_sound(cluster, s3)
    assert cluster.sql("SELECT sum(num_failures), sum(num_losses) FROM jobs") == [(0, 0)]
    assert api.poll() is worker.poll() is None


def test_replicas_start_together_and_the_feeding_worker_dies(cluster, s3):
    ports = cluster.port, *free_ports(1)
    started = [cluster.start("serve", "--no-worker", "--port", port) for port in ports]
    workers = [cluster.start("worker") for _ in range(3)]
    for process in started + workers:
        process.wait_for("serving" if process in started else "worker_ready")
    batch = clips(cluster, 80, SLOW)
    wait_until(lambda: cluster.client.batch(batch).counts.succeeded >= 12)
    os.kill(oldest := cluster.client.workers()[0].pid, signal.SIGKILL)
    assert oldest in [worker.pid for worker in workers]
    assert counts(cluster.client.wait_batch(batch, timeout=60)) == {"succeeded": 80}
    finished = Counter(e["job_id"] for worker in workers for e in worker.events("job_succeeded"))
    assert max(finished.values()) == 1
    assert all(worker.events("job_succeeded") for worker in workers)
    assert_sound(cluster, s3, num_workers=2)


def test_a_listing_resumes_after_a_kill_and_nothing_piles_up_without_workers(cluster, redis):
    api = cluster.serve("--no-worker")
    manifest = cluster.folder / "list.txt"
    manifest.write_text("".join(f"{cluster.prefix}/in/{n}.wav\n" for n in range(60_000)))
    batch = cluster.client.submit_batch(manifest=manifest).id
    wait_until(lambda: cluster.sql("SELECT 1 FROM jobs LIMIT 1"))
    api.kill()
    api.wait()
    assert cluster.sql("SELECT is_listed FROM batches") == [(False,)]
    cluster.serve("--no-worker")
    wait_until(lambda: counts(cluster.client.batch(batch)) == {"queued": 60_000})
    wait_until(lambda: cluster.client.batch(batch).state == "running")
    assert cluster.sql("SELECT count(*), count(DISTINCT source) FROM jobs") == [(60_000, 60_000)]
    assert cluster.client.batch(batch).notice.code == "no_worker"
    assert redis.num_messages() == 0
    cluster.client.cancel_batch(batch)
    assert counts(cluster.client.wait_batch(batch, timeout=60)) == {"cancelled": 60_000}


def test_a_cancel_that_races_the_end_gives_one_or_the_other(cluster):
    cluster.serve()
    outcomes = {}
    for number in range(40):
        job = cluster.client.submit(WELCOME, {"seed": number}).id
        time.sleep(number * 0.008)
        outcomes[job] = cluster.http.post(f"/v1/jobs/{job}/cancel").status_code
    wait_until(lambda: cluster.client.workers()[0].num_running == 0)
    for job, status in outcomes.items():
        result = cluster.http.get(f"/v1/jobs/{job}/result").status_code
        expected = {200: ("cancelled", 409), 409: ("succeeded", 200)}[status]
        assert (cluster.client.job(job).state, result) == expected


def test_s3_refuses_cuts_and_changes(cluster, s3, long_file):
    faults = {"busy.mp3": 4, "replaced.mp3": 4, "deleted.mp3": 4, "cut.wav": 1}
    for name in faults:
        s3.put(
            f"{cluster.prefix}/in/{name}",
            tagged(long_file if name == "cut.wav" else WELCOME, name),
        )
    ranges = []

    def relay(request, body):
        name = request.path.rpartition("/")[2]
        faults[name] = left = faults.get(name, 0) - 1
        if left >= 0 and name != "cut.wav":
            if name == "replaced.mp3":
                s3.put(f"{cluster.prefix}/in/{name}", long_file.read_bytes())
            if name == "deleted.mp3":
                s3.delete(f"{cluster.prefix}/in/{name}")
            return 503, {}, b"<Error><Code>SlowDown</Code></Error>"
        ranges.append(request.headers.get("Range"))
        with closing(http.client.HTTPConnection("127.0.0.1", s3.port)) as upstream:
            upstream.request(request.command, request.path, body, dict(request.headers))
            answer = upstream.getresponse()
            return (
                answer.status,
                dict(answer.headers),
                answer.read()[: 3_000_000 if left >= 0 else None],
            )

    cluster.serve("--no-worker")
    with web_server(relay) as host:
        cluster.worker(environment={"AWS_ENDPOINT_URL": f"http://{host}"})
        batch = cluster.client.submit_batch(f"{cluster.prefix}/in", output=f"{cluster.prefix}/out")
        cluster.client.wait_batch(batch.id, timeout=90)
    jobs = {job.source.rpartition("/")[2]: job for job in cluster.client.jobs(batch=batch.id)}
    assert (jobs["busy.mp3"].state, jobs["busy.mp3"].attempt, jobs["busy.mp3"].error) == (
        "succeeded",
        2,
        None,
    )
    assert (jobs["cut.wav"].attempt, jobs["cut.wav"].warnings, any(ranges)) == (1, [], True)
    assert jobs["replaced.mp3"].audio_seconds == jobs["cut.wav"].audio_seconds > 200
    assert (jobs["deleted.mp3"].error.code, jobs["deleted.mp3"].attempt) == ("not_found", 2)


def test_a_denied_output_fails_once_and_a_retry_runs_no_model(cluster, s3):
    cluster.settings["storage_url"] = cluster.folder / "store"
    cluster.serve("--no-worker")
    denied = cluster.worker(environment={"AWS_ACCESS_KEY_ID": "reader"})
    folder = copies(cluster.folder / "in", ["a.mp3"])
    batch = cluster.client.submit_batch(folder, output=f"{cluster.prefix}/out").id
    cluster.client.wait_batch(batch, timeout=60)
    [job] = cluster.client.jobs(batch=batch)
    assert (job.error.code, job.attempt) == ("permission_denied", 1)
    denied.terminate()
    denied.wait()
    cluster.worker()
    read = cluster.windows_read()
    cluster.client.retry_batch(batch)
    assert counts(cluster.client.wait_batch(batch, timeout=60)) == {"succeeded": 1}
    assert s3.names(f"{cluster.prefix}/out") == ["a.mp3.json", "a.mp3.txt"]
    assert cluster.windows_read() == read

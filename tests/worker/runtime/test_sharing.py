"""Who gets the threads and the slots."""

from harness.waiting import wait_until
from tests.service import WELCOME, copies, counts

HOLD = {"prompt": "hold"}


def test_batches_share_equally_and_a_higher_priority_takes_over(cluster):
    client = cluster.client
    cluster.serve()

    def batch(name, priority=0):
        folder = copies(cluster.folder / name, [f"{n}.mp3" for n in range(20)])
        return client.submit_batch(folder, HOLD, priority=priority).id

    def running(*batches):
        return [client.batch(batch_id).counts.running for batch_id in batches]

    first = batch("first")
    wait_until(lambda: running(first) == [6])
    second = batch("second")
    wait_until(
        lambda: running(first, second) == [5, 3]
    )  # two of the four spare threads stay in use
    urgent = batch("urgent", priority=5)
    wait_until(lambda: running(urgent) == [6] and sum(running(first, second)) == 2)
    (cluster.folder / "go").touch()
    ended = [client.wait_batch(batch_id, timeout=60) for batch_id in (urgent, first, second)]
    assert [counts(batch) for batch in ended] == [{"succeeded": 20}] * 3
    last = [max(job.finished_at for job in client.jobs(batch=batch.id)) for batch in ended]
    assert last[0] < min(last[1:])
    assert cluster.sql("SELECT sum(num_failures) FROM jobs") == [(0,)]


def test_an_urgent_call_passes_long_files_that_fill_every_thread(cluster, long_file):
    cluster.serve()
    bulk = [cluster.client.submit(long_file, {"prompt": "slow", "seed": n}).id for n in range(12)]
    wait_until(lambda: len(list(cluster.client.jobs(state="running"))) == 6)
    answer = cluster.http.post("/v1/audio/transcriptions", files={"file": WELCOME.read_bytes()})
    assert answer.json()["text"]
    assert not any(cluster.client.job(job).is_finished for job in bulk)


def test_cancelling_and_pausing_free_the_slots(cluster):
    client = cluster.client
    cluster.serve(slots=1)
    holder = client.submit(WELCOME, HOLD).id
    wait_until(lambda: client.job(holder).state == "running")
    client.cancel(holder)
    assert client.transcribe(WELCOME, timeout=30).text

    batch = client.submit_batch(copies(cluster.folder / "in", ["a.mp3", "b.mp3"]), HOLD).id
    wait_until(lambda: client.batch(batch).counts.running == 2)
    assert counts(client.pause_batch(batch)) == {"queued": 2}
    assert client.transcribe(WELCOME, {"seed": 1}, timeout=30).text
    assert [job.notice.code for job in client.jobs(batch=batch)] == ["paused"] * 2
    (cluster.folder / "go").touch()
    client.resume_batch(batch)
    assert counts(client.wait_batch(batch, timeout=30)) == {"succeeded": 2}


def test_each_model_has_its_queue_and_an_unserved_job_says_so(cluster, tiny):
    client, other = cluster.client, str(tiny.folder)
    cluster.serve("--no-worker", models=other)
    cluster.worker()
    waiting = client.submit(WELCOME, {"model": other})
    assert client.transcribe(WELCOME, timeout=30).provenance.model == tiny.name
    assert client.job(waiting.id).notice.code == "no_worker"
    cluster.worker("--model", f"{other}/")
    assert client.wait(waiting.id, timeout=30).state == "succeeded"
    assert client.result(waiting.id).provenance.model == other
    assert [list(worker.models) for worker in client.workers()] == [[tiny.name, "piper"], [other]]


def test_a_worker_with_a_suspect_leaves_the_messages_to_the_others(cluster):
    client = cluster.client
    cluster.serve("--no-worker")
    suspect = client.submit(WELCOME, HOLD).id
    cluster.sql("UPDATE jobs SET num_losses = 2")
    alone = cluster.worker(slots=200)
    wait_until(lambda: not client.workers()[0].is_accepting)
    waiting = client.submit(WELCOME).id
    wait_until(lambda: client.job(waiting).notice)
    cluster.worker()
    for seed in range(12):
        assert client.transcribe(WELCOME, {"seed": seed}, timeout=30).text
    assert [event["job_id"] for event in alone.events("job_started")] == [suspect]

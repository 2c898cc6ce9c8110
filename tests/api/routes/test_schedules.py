"""Schedules and search from the outside: real processes, the client and the commands."""

import csv
import json

import pytest

from harness.cluster import Cluster
from harness.media import tagged
from harness.servers import free_ports
from harness.waiting import wait_until
from speechmill import ApiError, JobOptions
from tests.nights import SECRET, told
from tests.service import WELCOME, copies
from tests.web import web_server


def test_nights_over_a_bucket_with_two_replicas(cluster, s3):
    events, client, source = [], cluster.client, f"{cluster.prefix}/in"

    def answer(_request, body):
        events.append(json.loads(body))
        return 204, {}, b""

    def night():
        """As if the clock had reached the next due time."""
        before = len(events)
        cluster.sql("UPDATE schedules SET next_run_at = 0")
        wait_until(lambda: events[before:])
        cluster.sql("UPDATE batches SET due_at = NULL")
        return client.batch(events[before]["data"]["id"])

    for name, label in {"a.mp3": 1, "b.mp3": 2, "copy.mp3": 1}.items():
        s3.put(f"{source}/{name}", tagged(WELCOME, label))
    s3.put(f"{source}/bad.wav", b"no sound")
    with web_server(answer) as host:
        cluster.settings |= {"webhook_hosts": host, "webhook_secrets": SECRET}
        cluster.serve("--no-worker")
        replica = cluster.start("serve", "--no-worker", "--port", *free_ports(1))
        cluster.worker()
        replica.wait_for("serving")
        schedule = client.create_schedule(
            "Bucket",
            "@yearly",
            source,
            output=f"{cluster.prefix}/out",
            webhook_url=f"http://{host}",
        )
        first = night()
        assert told(first) == {"succeeded": 3, "reused": 1, "failed": 1}
        assert events[0]["data"]["summary"] == first.summary.model_dump()
        assert first.summary.speed > 0

        s3.put(f"{source}/a.mp3", tagged(WELCOME, 3))
        assert told(night()) == {"succeeded": 1, "unchanged": 2, "unreadable": 1}
        client.change_schedule(schedule.id, formats=["srt"])
        assert told(night()) == {"succeeded": 3, "reused": 3, "unreadable": 1}
    assert [event["type"] for event in events] == ["batch.finished"] * 3
    assert len(list(client.runs(schedule.id))) == 3
    assert len(cluster.windows_read()) == 1 + 3  # the first is the warm-up

    hits = list(client.search(cluster.windows_read()[-1].upper()))
    assert sorted(hit.source for hit in hits) == [f"{source}/{n}.mp3" for n in ("a", "b", "copy")]
    wait_until(lambda: sum(step.files for step in client.throughput(1).items) == 7)
    seconds = sum(step.audio_seconds for step in client.throughput(1).items)
    assert seconds == pytest.approx(3 * client.job(hits[0].job_id).audio_seconds, abs=0.3)


@pytest.fixture(scope="module")
def laptop(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("laptop")
    with Cluster(folder, model=tiny.name, home=folder / "home", allowed_roots=folder) as cluster:
        cluster.serve()
        yield cluster


def test_changes_are_merged_and_checked(laptop):
    client, folder = laptop.client, laptop.folder
    given = {"timezone": "asia/tokyo", "stop_at": "7.00", "idempotency_key": "once"}
    made, again = (
        client.create_schedule("a", "0 2 * * *", folder, {"language": "DE"}, **given)
        for _ in range(2)
    )
    assert (made, made.timezone, made.stop_at) == (again, "Asia/Tokyo", "07:00")
    assert made.next_runs == client.timetable("0 17 * * *")
    changed = client.change_schedule(made.id, options={"prompt": "Hallo"}, stop_at=None, priority=5)
    options = {"language": "de", "prompt": "Hallo"}
    assert changed.batch == {"source": str(folder), "priority": 5, "options": options}
    client.change_schedule(made.id, options={"task": "translate"})
    assert client.change_schedule(made.id, options=JobOptions(task="transcribe")) == changed
    assert (changed.stop_at, changed.next_runs) == (None, made.next_runs)
    for change, param in [
        ({"cron": "61 * * * *"}, "cron"),
        ({"name": None}, "name"),
        ({"timezone": "Mars"}, "timezone"),
        ({"stop_at": "7pm"}, "stop_at"),
        ({"source": "/elsewhere"}, "batch.source"),
        ({"manifest": folder / "list.txt"}, "batch"),
        ({"options": {"model": "other"}}, "model"),
        ({"colour": "red"}, "batch.colour"),
        ({"webhook_url": "http://127.0.0.1/"}, "webhook_url"),
    ]:
        with pytest.raises(ApiError) as refusal:
            client.change_schedule(made.id, **change)
        assert (refusal.value.status // 100, refusal.value.param) == (4, param)
    assert client.schedule(made.id) == changed
    assert client.pause_schedule(made.id).next_runs == []
    assert client.resume_schedule(made.id) == changed
    client.delete_schedule(made.id)
    assert list(client.schedules()) == []


def test_the_commands(laptop):
    def run(*arguments, **more):
        return laptop.run(*arguments, server_url=laptop.url, **more)

    copies(laptop.folder / "=Calls", ["a.mp3", "b.mp3"])
    made = run(
        "schedules",
        "create",
        "=Calls",
        "--stop-at",
        "7:00",
        "-o",
        "calls-out",
        environment={"TZ": "Asia/Tokyo"},
    )
    assert made.count("02:00 JST") == 5
    assert "already" in run("schedules", "create", "=Calls", status=2)
    run("schedules", "run", "=calls", "--wait")
    changed = run("schedules", "change", "=Calls", "--stop-at", "", "--formats", "SRT", "--json")
    assert json.loads(changed)["stop_at"] is None
    batch_id = json.loads(run("schedules", "run", "=Calls", "--wait", "--json").splitlines()[-1])[
        "id"
    ]
    rows = csv.DictReader(run("schedules", "runs", "=Calls", "--csv").splitlines())
    assert [(row["new"], row["reused"]) for row in rows] == [("2", "2"), ("2", "0")]
    whole = json.loads(run("batches", "report", batch_id, "--format", "json"))
    assert whole == laptop.http.get(f"/v1/batches/{batch_id}/report?format=json").json()
    assert (whole["succeeded"], len(whole["files"])) == (2, 2)
    assert "last run finished | 2 succeeded" in run("schedules", "list")
    assert "no schedule 'other'" in run("schedules", "pause", "other", status=2)

    word = laptop.windows_read()[-1]
    remote = run("search", word)
    assert sorted(remote.splitlines()) == [f"=Calls/{n}.mp3  0:00:00  {word}" for n in "ab"]
    assert run("search", "--local", word) == remote
    assert "raise --limit" in run("search", word, "--limit", 1)
    assert "Nothing was found" in run("search", word, "--language", "de")

"""Keys, webhooks, retention, and settings that must not start."""

import base64
import socket
import time
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from harness.cluster import Cluster
from harness.waiting import wait_until
from tests.service import WELCOME, copies
from tests.web import web_server

SECRETS = ["whsec_" + base64.b64encode(letter * 32).decode() for letter in (b"a", b"b")]


def test_keys_and_an_api_that_loads_no_model(cluster):
    cluster.is_fresh = True
    api = cluster.serve("--no-worker", api_keys="one, two")

    def status(path, key=None):
        headers = {"Host": "speech.example"} | ({"Authorization": key} if key else {})
        return cluster.http.get(path, headers=headers).status_code

    assert [status("/v1/jobs", key) for key in ("Bearer one", "bearer two")] == [200, 200]
    for key in (None, "Bearer", "Bearer on", "Basic one", "Bearer one, two", b"Bearer \xff"):
        assert [status(path, key) for path in ("/v1/jobs", "/v1/models", "/metrics")] == [401] * 3
    assert [status(path) for path in ("/healthz", "/readyz", "/openapi.json")] == [200] * 3
    if (maps := Path(f"/proc/{api.pid}/maps")).exists():
        assert "libtorch" not in maps.read_text()


def test_webhooks_are_signed_retried_and_outlive_the_server(cluster):
    received = []

    def answer(request, body):
        [event, _] = [Webhook(secret).verify(body, dict(request.headers)) for secret in SECRETS]
        received.append((request.path, request.headers["webhook-id"], event))
        is_first = sum(path == request.path for path, *_ in received) == 1
        status = {"/flaky": 500 if is_first else 200, "/moved": 307, "/gone": 410}
        return status.get(request.path, 204), {"Location": "/elsewhere"}, b""

    def sent_to(path):
        return [(message_id, event["type"]) for at, message_id, event in received if at == path]

    with web_server(answer) as host:
        cluster.settings |= {"webhook_hosts": host, "webhook_secrets": ",".join(SECRETS)}
        client, api = cluster.client, cluster.serve("--no-worker")
        job = client.submit(WELCOME, webhook_url=f"http://{host}/flaky", metadata={"mine": 1}).id
        for name in ("moved", "gone"):
            client.submit(cluster.folder / "nothing.mp3", webhook_url=f"http://{host}/{name}")
        batch = client.submit_batch(
            copies(cluster.folder / "in", ["a.mp3"]), webhook_url=f"http://{host}/batch"
        )
        api.kill()
        cluster.worker()
        wait_until(
            lambda: cluster.sql(f"SELECT 1 FROM jobs WHERE id = '{job}' AND state = 'succeeded'")
        )
        cluster.serve("--no-worker")
        wait_until(
            lambda: len(sent_to("/flaky")) == len(sent_to("/moved")) == 2 and sent_to("/batch")
        )
    assert [kind for _, kind in set(sent_to("/flaky"))] == ["job.succeeded"]
    assert [kind for _, kind in sent_to("/gone") + sent_to("/batch")] == [
        "job.failed",
        "batch.finished",
    ]
    assert sent_to("/elsewhere") == []
    data = {path: event["data"] for path, _, event in received}
    assert (data["/flaky"]["id"], data["/flaky"]["metadata"]) == (job, {"mine": 1})
    assert (data["/batch"]["id"], data["/batch"]["counts"]["succeeded"]) == (batch.id, 1)
    wait_until(lambda: cluster.sql("SELECT url FROM outbox") == [(f"http://{host}/moved",)])


def test_retention_removes_what_has_ended_and_leaves_the_outputs(cluster, s3, long_file):
    client = cluster.client
    cluster.serve(retention_days=2 / 86_400)
    assert client.transcribe(long_file).duration > 200  # more than one part of an S3 upload
    client.submit_batch(copies(cluster.folder / "in", ["a.mp3"]), output=f"{cluster.prefix}/out")
    unfinished = client.submit(WELCOME, {"prompt": "hold"}).id
    wait_until(
        lambda: [job.id for job in client.jobs()] == [unfinished] and not list(client.batches())
    )
    wait_until(lambda: len(s3.names(f"{cluster.prefix}/store")) == 1)  # the service's mark
    assert s3.names(f"{cluster.prefix}/out") == ["a.mp3.json", "a.mp3.txt"]


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["serve", "--host", "0.0.0.0"], {}, "first set SPEECHMILL_API_KEYS"),
        (["serve", "--port", "TAKEN"], {}, "Address already in use"),
        (["serve"], {"webhook_hosts": "localhost"}, "SPEECHMILL_WEBHOOK_SECRETS: is needed"),
        (["serve"], {"broker_url": "amqp://localhost"}, "must begin with redis://"),
        (
            ["serve", "--port", "0"],
            {"storage_url": "0-serve.log/x"},
            "SPEECHMILL_STORAGE_URL: cannot write",
        ),
        (["worker"], {}, "needs the server's SPEECHMILL_BROKER_URL"),
    ],
)
def test_a_wrong_start_is_named(tmp_path, arguments, settings, message):
    with socket.create_server(("127.0.0.1", 0)) as taken, Cluster(tmp_path) as cluster:
        port = taken.getsockname()[1]
        arguments = [port if argument == "TAKEN" else argument for argument in arguments]
        assert message in cluster.run(*arguments, status=2, **settings)


@pytest.mark.parametrize("setting", ["database_url", "storage_url"])
def test_a_worker_that_lacks_a_url_does_not_start(cluster, setting):
    cluster.serve("--no-worker")
    assert setting.upper() in cluster.run("worker", status=2, **{setting: ""})


def test_a_manifest_that_is_slower_than_a_lease_is_listed_once(cluster):
    asked = []

    def answer(request, _body):
        asked.append(request.path)
        time.sleep(3)
        return 200, {}, b"a.mp3\n"

    with web_server(answer) as host:
        cluster.serve("--no-worker", lease_seconds=2, allowed_roots=f"http://{host}")
        batch = cluster.client.submit_batch(manifest=f"http://{host}/list.txt").id
        wait_until(lambda: cluster.client.batch(batch).state == "running", 30)
    assert asked == ["/list.txt"]

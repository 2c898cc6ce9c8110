"""A place that is down costs no tries. The work says why it waits, and goes on by itself."""

import http.client
from contextlib import closing

from harness.media import tagged
from harness.relay import Relay
from harness.waiting import wait_until
from tests.service import WELCOME, copies, counts
from tests.web import web_server

HOLD = {"prompt": "hold"}


def fill(cluster, s3, number):
    for n in range(number):
        s3.put(f"{cluster.prefix}/in/{n}.mp3", tagged(WELCOME, n))
    return f"{cluster.prefix}/in"


def notice(view):
    return view.notice.message if view.notice and view.notice.code == "outage" else ""


def test_storage_is_away_for_longer_than_all_tries_would_last(cluster, s3):
    with closing(Relay(s3.port)) as relay:
        cluster.environment |= {"AWS_ENDPOINT_URL": relay.url}
        client, source = cluster.client, fill(cluster, s3, 20)
        cluster.serve("--no-worker")
        listed, single = client.submit_batch(source, HOLD).id, client.upload(WELCOME, HOLD).id
        wait_until(lambda: client.batch(listed).state == "running")
        worker = cluster.worker(max_tries=1)
        relay.kill()
        (cluster.folder / "go").touch()
        unlisted = client.submit_batch(source, output=f"{cluster.prefix}/out").id
        wait_until(lambda: all(notice(client.batch(each)) for each in (listed, unlisted)))
        wait_until(lambda: client.job(single).attempt > 1 and notice(client.job(single)))
        assert cluster.http.get("/readyz").status_code == 503
        metrics = cluster.http.get("/metrics").text
        assert "speechmill_storage_up 0.0" in metrics
        assert "speechmill_batches_in_outage 2.0" in metrics
        relay.start()
        for each in (listed, unlisted):
            done = client.wait_batch(each, timeout=90)
            assert (counts(done), done.notice, done.error) == ({"succeeded": 20}, None, None)
        assert client.wait(single, timeout=60).state == "succeeded"
        assert cluster.sql("SELECT sum(num_failures) FROM jobs") == [(0,)]
        assert cluster.http.get("/readyz").status_code == 200
        worker.kill()
        assert sum(each.files for each in client.throughput(1).items) == 41


def test_renewed_credentials_are_taken_up_and_other_work_goes_on_meanwhile(cluster, s3):
    def relay(request, body):
        if request.headers["X-Amz-Security-Token"]:
            said = b"<Error><Code>ExpiredToken</Code><Message>expired</Message></Error>"
            return 400, {}, b"" if request.command == "HEAD" else said
        with closing(http.client.HTTPConnection("127.0.0.1", s3.port)) as upstream:
            upstream.request(request.command, request.path, body, dict(request.headers))
            answer = upstream.getresponse()
            return answer.status, dict(answer.headers), answer.read()

    valid = "[default]\naws_access_key_id=dummy\naws_secret_access_key=dummy\n"
    (file := cluster.folder / "credentials").write_text(valid + "aws_session_token=old\n")
    cluster.settings["storage_url"] = cluster.folder / "store"
    cluster.serve("--no-worker")
    with web_server(relay) as host:
        own = {"AWS_ENDPOINT_URL": f"http://{host}", "AWS_SHARED_CREDENTIALS_FILE": str(file)}
        cluster.worker(environment=own | {"AWS_ACCESS_KEY_ID": ""}, max_tries=1)
        client = cluster.client
        waiting = client.submit_batch(fill(cluster, s3, 30), priority=10).id
        wait_until(lambda: "credentials have expired" in notice(client.batch(waiting)))
        other = client.submit_batch(copies(cluster.folder / "in", ["a.mp3", "b.mp3"])).id
        assert counts(client.wait_batch(other, timeout=60)) == {"succeeded": 2}
        file.write_text(valid)
        assert counts(client.wait_batch(waiting, timeout=90)) == {"succeeded": 30}

"""Roles, what a key to submit with can learn, sessions, limits and the audit log."""

import json
import re
import threading

import httpx
import pytest

from harness.cluster import Cluster
from harness.servers import free_ports
from harness.waiting import wait_until
from speechmill import Client
from speechmill_api.access.callers import COOKIE
from speechmill_api.access.limits import Rates
from tests.service import WELCOME, copies

ROLES = "submit", "read", "edit", "admin"
# The first rule that fits a route says who may use it besides admin. A new route needs a rule.
RULES = [
    (r"GET /(healthz|readyz)", "anyone"),
    (r"\w+ /v1/(session|session/options|models|models/.*|voices|timetable)", "submit read edit"),
    (r"\w+ /v1/(keys|keys/.*|audit|forget)", ""),
    (r"(PATCH .*/transcript|(PUT|DELETE) .*/checked)", "edit"),
    (r"GET /v1/(jobs|batches)(/\{\w+\})?", "submit read edit"),
    (r"GET /v1/jobs/\S+/(result|events|audio|versions)", "submit read edit"),
    (r"GET /v1/(search|batches/\S+/(skipped|report|summary|export))", "submit read edit"),
    (r"GET /(metrics|v1/(export|workers|throughput|backlog|schedules.*))", "read edit"),
    (r"(POST|PATCH|DELETE) /v1/schedules.*", ""),
    (r"POST /v1/(jobs|batches)(/\S+/(cancel|retry|pause|resume))?", "submit"),
    (r"DELETE /v1/jobs/\{job_id\}|POST /v1/audio/\w+", "submit"),
]


@pytest.fixture(scope="module")
def locked(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("keys")
    settings = {"home": folder / "home", "allowed_roots": folder, "model": tiny.name}
    with Cluster(folder, api_keys="root", **settings) as cluster:
        cluster.serve()
        cluster.keys = {role: cluster.client.create_key(role, role).key for role in ROLES}
        yield cluster


def ask(locked, key, method, path, **more):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    answer = locked.http.request(method, path, headers=headers, **more)
    locked.http.cookies.clear()
    return answer


def routes(locked):
    paths = locked.http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


def test_every_route_with_every_role(locked):
    for method, path in routes(locked):
        fitting = [who for rule, who in RULES if re.fullmatch(rule, f"{method} {path}")]
        assert fitting, f"say who may use {method} {path}"
        url = re.sub(r"\{\w+\}", "0" * 32, path)
        statuses = {
            role: ask(locked, key, method, url).status_code for role, key in locked.keys.items()
        }
        statuses["nobody"] = ask(locked, None, method, url).status_code
        allowed = {*fitting[0].split(), "admin"} if fitting[0] != "anyone" else set(statuses)
        assert {role for role, s in statuses.items() if s not in (401, 403)} == allowed, (
            method,
            path,
        )
        assert max(statuses.values()) < 500


def test_a_key_to_submit_with_sees_and_reuses_only_its_own(locked):
    secrets = [locked.client.create_key(name, "submit").key for name in ("ann", "bob")]
    ann, bob = (Client(locked.url, secret) for secret in secrets)
    source, output = copies(locked.folder / "in", ["a.mp3"]), locked.folder / "out"
    batch = ann.wait_batch(ann.submit_batch(source, output=output, idempotency_key="k").id)
    [job] = ann.jobs()
    word = ann.result(job.id).text.split()[0]
    change = {"version": 1, "segments": [{"index": 0, "text": f"{word} secret"}]}
    ask(locked, locked.keys["edit"], "PATCH", f"/v1/jobs/{job.id}/transcript", json=change)
    assert [hit.job_id for hit in ann.search("secret")] == [job.id]
    assert (list(bob.jobs()), list(bob.batches()), list(bob.search(word))) == ([], [], [])
    ids = {"job_id": job.id, "batch_id": batch.id}
    for method, path in routes(locked):
        if re.search("job_id|batch_id", path):
            assert ask(locked, secrets[1], method, path.format(**ids)).status_code in (403, 404), (
                path
            )
    for path in ("/v1/jobs?", "/v1/search?q=a&"):
        assert ask(locked, secrets[1], "GET", f"{path}batch={batch.id}").status_code == 404

    num_read = len(locked.windows_read())
    own = bob.wait_batch(bob.submit_batch(source, idempotency_key="k").id)
    [its_job] = bob.jobs()
    assert (own.summary.reused, bob.result(its_job.id).version) == (0, 1)
    assert len(locked.windows_read()) > num_read
    assert [hit.job_id for hit in bob.search(word)] == [its_job.id]
    over = bob.wait_batch(bob.submit_batch(source, {"overwrite": True}, output=output).id)
    assert [line.error.code for line in bob.report(over.id)] == ["output_conflict"]
    bob.wait_batch(bob.submit_batch(source, {"redact": ["numbers"]}).id)
    assert ann.result(job.id).provenance.options.redact == []
    assert ann.wait_batch(ann.submit_batch(source, output=output).id).summary.reused == 1
    assert "secret" in (output / "a.mp3.txt").read_text()

    log = [(each.key, each.action, each.status) for each in locked.client.audit(target=job.id)]
    assert {("edit", "correct_transcript", 200), ("ann", "get_result", 200)} <= set(log)
    assert {status for key, _, status in log if key == "bob"} == {403, 404}
    assert ("ann", "submit_batch") in [
        (e.key, e.action) for e in locked.client.audit(target=batch.id)
    ]
    stored = b"".join(path.read_bytes() for path in (locked.folder / "home").glob("*.db*"))
    assert not any(secret.encode() in stored for secret in secrets)


def test_revoking_and_signing_out_hold_at_once_on_another_replica(locked):
    [port] = free_ports(1)
    locked.start("serve", "--no-worker", "--port", port).wait_for("serving")
    made = locked.client.create_key("leaver", "read")
    first, second = (ask(locked, made.key, "POST", "/v1/session").cookies[COOKIE] for _ in "12")

    def own(cookie):
        return {"Cookie": f"{COOKIE}={cookie}", "Sec-Fetch-Site": "same-origin"}

    def status(cookie):
        return httpx.get(f"http://127.0.0.1:{port}/v1/jobs", headers=own(cookie)).status_code

    locked.http.delete("/v1/session", headers=own(first))
    assert (status(first), status(second)) == (401, 200)
    job, seen = (
        locked.client.submit(copies(locked.folder, ["b.mp3"]) / "b.mp3", {"prompt": "hold"}),
        [],
    )

    def listen():
        url = f"http://127.0.0.1:{port}/v1/jobs/{job.id}/events"
        with (
            pytest.raises(httpx.RemoteProtocolError),
            httpx.stream("GET", url, headers=own(second), timeout=60) as answer,
        ):
            seen.extend(answer.iter_lines())
        seen.append("cut")

    (listener := threading.Thread(target=listen)).start()
    wait_until(lambda: seen)
    assert "leaver" in locked.run(
        "keys", "revoke", "leaver", "--server", locked.url, api_key="root"
    )
    assert (status(second), ask(locked, made.key, "GET", "/v1/jobs").status_code) == (401, 401)
    listener.join(1.1)
    (locked.folder / "go").touch()
    listener.join(60)
    assert (seen[-1], "event: segment" in seen) == ("cut", False)


def test_the_first_key_locks_a_server_and_each_key_has_limits(tmp_path):
    limits = {"key_open_jobs": 2, "key_requests_per_minute": 10, "home": tmp_path / "home"}
    with Cluster(tmp_path, **limits) as cluster:
        cluster.serve("--no-worker")
        assert cluster.http.get("/v1/jobs").status_code == 200
        made = (
            cluster.run("keys", "create", n, "--role", "Submit", "--json", "--local") for n in "ab"
        )
        first, second = (json.loads(printed)["key"] for printed in made)
        assert "already" in cluster.run(
            "keys", "create", "a", "--role", "read", "--local", status=2
        )
        wait_until(lambda: cluster.http.get("/v1/jobs").status_code == 401)
        files = {"file": WELCOME.read_bytes()}
        answers = [ask(cluster, first, "POST", "/v1/jobs", files=files) for _ in range(3)]
        answers += [[ask(cluster, first, "GET", "/v1/jobs") for _ in range(12)][-1]]
        assert [answer.status_code for answer in answers] == [202, 202, 429, 429]
        assert [a.json()["error"]["code"] for a in answers[2:]] == [
            "too_many_jobs",
            "rate_limit_exceeded",
        ]
        assert all(int(answer.headers["Retry-After"]) > 0 for answer in answers[2:])
        assert ask(cluster, second, "POST", "/v1/jobs", files=files).status_code == 202


def test_a_bucket_holds_a_minutes_worth_and_fills_again():
    now = 0
    rates = Rates(60, lambda: now)
    assert [rates.take("a") for _ in range(62)] == [0] * 60 + [1, 1]
    assert (rates.take("b"), rates.share_used("a")) == (0, 1)
    now = 2
    assert [rates.take("a") for _ in range(3)] == [0, 0, 1]


def test_unknown_parameters_are_refused_except_by_openais_routes(locked):
    for method, path in routes(locked):
        if path.startswith("/v1/"):
            url = re.sub(r"\{\w+\}", "0" * 32, path) + "?staet=failed"
            error = ask(locked, "root", method, url).json().get("error", {})
            is_openai = path.startswith(("/v1/audio", "/v1/models"))
            assert (error.get("param") == "staet") != is_openai, path
    body = {"source": str(locked.folder), "options": {"langauge": "de"}}
    assert "langauge" in ask(locked, "root", "POST", "/v1/batches", json=body).text


def test_monitors_may_send_head_and_the_apis_page_needs_no_other_host(locked):
    assert [locked.http.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    links = re.findall(r'(?:src|href)="(?!data:)(.*?)"', locked.http.get("/docs").text)
    assert [(link[0], locked.http.get(link).status_code) for link in links] == [("/", 200)] * 2

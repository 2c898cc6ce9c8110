"""One `speechmill serve` with no other server, and the stand-in model."""

import asyncio
import csv
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from openapi_schema_validator import OAS31Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from harness.cluster import Cluster
from harness.waiting import wait_until
from speechmill import ApiError, JobFailedError
from tests.service import WELCOME, copies, counts
from tests.web import web_server


@pytest.fixture(scope="module")
def site():
    def answer(request, _body):
        if target := request.path.partition("?to=")[2]:
            return 302, {"Location": target}, b""
        body = {"a.mp3": WELCOME.read_bytes(), "big.wav": bytes(21_000_000), "list.txt": b"a.mp3\n"}
        name = request.path.rpartition("/")[2]
        return (200, {}, body[name]) if name in body else (404, {}, b"")

    with web_server(answer) as host:
        yield f"http://{host}"


@pytest.fixture(scope="module")
def service(tmp_path_factory, tiny, site):
    folder = tmp_path_factory.mktemp("service")
    copies(folder, ["open/a.mp3", "opening/a.mp3", "closed/a.mp3"])
    (folder / "open/link.mp3").symlink_to(folder / "closed/a.mp3")
    roots = f"{folder}/open, {site}/public/, s3://bucket/in"
    settings = {"home": folder / "home", "max_upload_gb": 0.02, "max_manifest_rows": 50}
    with Cluster(folder, model=tiny.name, allowed_roots=roots, **settings) as cluster:
        cluster.serve()
        yield cluster


@pytest.fixture
def client(service):
    yield service.client
    for state in ("queued", "running"):
        for job in service.client.jobs(state=state):
            service.http.post(f"/v1/jobs/{job.id}/cancel")


@pytest.fixture
def folder(service, request):
    path = service.folder / "open" / request.node.originalname
    path.mkdir(exist_ok=True)
    return path


def stored(service):
    return {path for path in service.folder.glob("home/*/*/*") if path.is_file()}


def test_a_job_from_upload_to_deletion(service, client):
    before = stored(service)
    fields = {"language": "English", "options": '{"seed": 7}', "metadata": '{"é": [1]}'}
    answer = service.http.post(
        "/v1/jobs", data=fields, files={"file": ("é.mp3", WELCOME.read_bytes())}
    )
    job = client.wait(answer.json()["id"])
    assert (answer.status_code, answer.headers["location"]) == (202, f"/v1/jobs/{job.id}")
    assert (job.state, job.progress, job.source) == ("succeeded", 1, "upload:é.mp3")
    assert (job.options, job.metadata) == ({"language": "en", "seed": 7}, {"é": [1]})
    assert client.render(job.id, "txt") == client.result(job.id).text + "\n"
    assert client.render(job.id, "vtt").startswith("WEBVTT")
    assert len(stored(service) - before) == 2
    client.delete(job.id)
    assert stored(service) == before
    with pytest.raises(ApiError, match="there is no job"):
        client.job(job.id)


def test_a_shared_transcript_goes_with_the_last_of_its_jobs(service, client, folder):
    before, source = stored(service), copies(folder, ["a.mp3"]) / "a.mp3"
    first, second = (client.wait(client.submit(source).id).id for _ in range(2))
    client.delete(first)
    assert client.result(second).text
    client.delete(second)
    assert (stored(service), source.exists()) == (before, True)


def test_a_key_makes_one_job_however_many_ask_at_once(service, client):
    before = stored(service)
    with ThreadPoolExecutor(6) as pool:
        [job] = set(pool.map(lambda _: client.upload(WELCOME, idempotency_key="ключ").id, range(6)))
    client.wait(job)
    assert len([path for path in stored(service) - before if "uploads" in path.parts]) == 1
    for other in ((io.BytesIO(b"other"), None), (WELCOME, {"language": "de"})):
        with pytest.raises(ApiError, match="used for a different request"):
            client.upload(*other, idempotency_key="ключ")


def test_a_bad_file_fails_once_and_can_be_retried(client, folder):
    with pytest.raises(JobFailedError, match="empty"):
        client.transcribe(io.BytesIO())
    job = client.wait(client.submit(folder / "late.mp3").id)
    assert (job.error.code, job.attempt) == ("not_found", 1)
    with pytest.raises(ApiError, match="state is failed: the file is not there"):
        client.result(job.id)
    copies(folder, ["late.mp3"])
    assert client.retry(job.id).error is None
    assert client.wait(job.id).state == "succeeded"
    with pytest.raises(ApiError, match="succeeded job cannot be cancelled"):
        client.cancel(job.id)


def test_polls_wait_for_a_change_and_hold_no_thread(service, client):
    job = client.upload(WELCOME, {"prompt": "hold"}).id
    wait_until(lambda: client.job(job).state == "running")
    path = f"/v1/jobs/{job}"
    known = {"If-None-Match": service.http.get(path).headers["etag"]}
    assert service.http.get(path, params={"wait": 0.2}, headers=known).status_code == 304
    with pytest.raises(TimeoutError, match="still running"):
        client.wait(job, timeout=0.2)

    async def crowd():
        limits = httpx.Limits(max_connections=None)
        async with httpx.AsyncClient(base_url=service.url, limits=limits, timeout=60) as http:
            asked = (
                http.get(f"{path}?wait=50", headers=known if n % 2 else {}) for n in range(120)
            )
            polls = asyncio.gather(*asked)  # three times the server's threads
            await asyncio.sleep(1)
            assert not polls.done()
            await http.post(f"{path}/cancel")
            return await polls

    assert {answer.json()["state"] for answer in asyncio.run(crowd())} == {"cancelled"}


def test_events_go_on_from_the_last_one_seen(service, client, long_file):
    job = client.upload(long_file).id
    *items, done = client.events(job)
    segments = client.result(job).segments
    assert [item for item in items if hasattr(item, "text")] == segments
    assert done.state == "succeeded"

    def lines(field, last_id):
        text = service.http.get(f"/v1/jobs/{job}/events", headers={"Last-Event-ID": last_id}).text
        return [line.partition(": ")[2] for line in text.splitlines() if line.startswith(field)]

    ids = lines("id", "")
    assert lines("id", ids[3]) == ids[4:]
    assert lines("event", "00000000-3") == ["reset", *["segment"] * len(segments), "done"]


def test_a_folder_with_patterns_a_report_and_a_retry(service, client, folder):
    copies(folder, ["a.mp3", "2024/B.MP3", "2024/no extension", "2024/Drafts/c.mp3", "d.wav"])
    for name in ("bad.mp3", "notes.txt", "2024/unknown.dat"):
        (folder / name).write_text("Not a recording.\n" * 50)
    made = client.submit_batch(
        folder, output=folder / "out", formats=["srt"], exclude=["drafts/", "*.WAV"]
    )
    batch = client.wait_batch(made.id, timeout=60)
    assert (batch.state, counts(batch)) == ("finished", {"succeeded": 3, "failed": 1, "skipped": 2})
    assert batch.audio_seconds == pytest.approx(3 * next(client.jobs(batch=batch.id)).audio_seconds)
    written = {str(path.relative_to(folder / "out")) for path in folder.glob("out/**/*.*")}
    names = "a.mp3", "2024/B.MP3", "2024/no extension"
    assert written == {f"{name}.{suffix}" for name in names for suffix in ("json", "srt")}
    table = service.http.get(f"/v1/batches/{batch.id}/report?format=csv").text
    rows = [(row["source"], row["state"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [(line.source, line.state) for line in client.report(batch.id)]
    assert len(rows) == 6
    worst = list(client.report(batch.id, order="doubt"))
    assert [line.rank for line in worst] == [1, 1, 1, None, None, None]
    query, paged = {"batch": batch.id, "order": "doubt", "limit": 1}, []
    for _ in range(4):
        page = service.http.get("/v1/jobs", params=query).json()
        paged += [(job["id"], job["doubt"]) for job in page["items"]]
        query["cursor"] = page["next_cursor"]
    assert paged == [(line.job_id, line.doubt) for line in worst if line.state != "skipped"]
    assert query["cursor"] is None
    assert [job.id for job in client.jobs(batch=batch.id, order="doubt")] == [*dict(paged)]
    assert service.http.get("/v1/jobs?order=doubt").json()["error"]["param"] == "order"
    query["cursor"] = "f" * 32
    assert service.http.get("/v1/jobs", params=query).status_code == 200

    copies(folder, ["bad.mp3"])
    assert not client.retry_batch(batch.id).is_finished
    assert counts(client.wait_batch(batch.id, timeout=60)) == {"succeeded": 4, "skipped": 2}


def test_a_manifest_gives_each_row_its_options_and_its_own_fate(service, client, folder, site):
    copies(folder, ["a.mp3", "b.mp3"])
    rows = ["File;Language;Caller", "a.mp3;German;=Ann", "a.mp3;de;", "b.mp3;klingon;Bo"]
    rows += ["../../closed/a.mp3;;", f"{site}/public/a.mp3;;"]
    (folder / "list.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    batch = client.submit_batch(
        manifest=folder / "list.csv", output=folder / "out", options={"seed": 1}
    )
    client.wait_batch(batch.id, timeout=60)
    report = list(client.report(batch.id))
    fates = [line.error.code if line.error else line.state for line in report]
    assert fates == ["succeeded", "skipped", "invalid_row", "not_allowed", "succeeded"]
    assert "line 4 of the manifest: language: unknown language" in report[2].error.message
    assert report[0].metadata == {"Caller": "=Ann"}
    options = json.loads((folder / "out/a.mp3.json").read_text())["provenance"]["options"]
    assert (options["language"], options["seed"]) == ("de", 1)
    remote = client.submit_batch(manifest=f"{site}/public/list.txt")
    assert counts(client.wait_batch(remote.id, timeout=60)) == {"succeeded": 1}


def test_a_batch_that_cannot_be_listed_fails_and_can_be_taken_up(client, folder):
    (folder / "long.txt").write_text("a.mp3\n" * 51)
    batch = client.wait_batch(client.submit_batch(manifest=folder / "long.txt").id, timeout=30)
    assert (batch.state, counts(batch)) == ("failed", {})
    assert "more than 50 rows" in batch.error.message
    batch = client.wait_batch(client.submit_batch(folder / "late").id, timeout=30)
    assert (batch.state, batch.error.code) == ("failed", "not_found")
    copies(folder / "late", ["a.mp3"])
    client.retry_batch(batch.id)
    batch = client.wait_batch(batch.id, timeout=30)
    assert (batch.state, batch.error, counts(batch)) == ("finished", None, {"succeeded": 1})


def test_lists_come_in_pages(service, client, folder):
    batch = client.submit_batch(copies(folder, [f"{n:02}.mp3" for n in range(20)])).id
    client.wait_batch(batch, timeout=60)
    empty = client.wait_batch(client.submit_batch(folder, include=["none"]).id, timeout=60)
    assert empty.notice.code == "no_files"
    for path, params in (("/v1/jobs", {"batch": batch}), ("/v1/jobs", {}), ("/v1/batches", {})):
        whole = service.http.get(path, params=params | {"limit": 1000}).json()["items"]
        paged, cursor = [], {}
        while cursor is not None:
            page = service.http.get(path, params=params | cursor | {"limit": 1}).json()
            paged += page["items"]
            cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
        assert paged == whole
        assert len(whole) > 1


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("{site}/public/x?to=/public/a.mp3", None),
        ("{site}/public/x?to=/private/a.mp3", "not_allowed"),
        ("{site}/public/gone.mp3", "not_found"),
        ("{site}/public/big.wav", "too_large"),
    ],
)
def test_a_url_is_followed_only_inside_the_roots(client, site, source, code):
    job = client.wait(client.submit(source.format(site=site)).id, timeout=30)
    assert (job.error and job.error.code, job.attempt) == (code, 1)


def test_links_lead_no_batch_out_of_the_roots(service, client, folder):
    copies(folder / "in", ["sub/a.mp3"])
    (folder / "in/away").symlink_to(service.folder / "closed")
    (folder / "out").mkdir()
    (folder / "out/sub").symlink_to(service.folder / "closed")
    batch = client.wait_batch(
        client.submit_batch(folder / "in", output=folder / "out").id, timeout=30
    )
    assert [line.error.code for line in client.report(batch.id)] == ["not_allowed"] * 2
    assert [path.name for path in service.folder.glob("closed/*")] == ["a.mp3"]


@pytest.mark.parametrize(
    ("body", "status", "param"),
    [
        ({"source": "{folder}/closed/a.mp3"}, 403, "source"),
        ({"source": "{folder}/opening/a.mp3"}, 403, "source"),
        ({"source": "{folder}/open/../closed/a.mp3"}, 403, "source"),
        ({"source": "file://{folder}/open/%2e%2e/closed/a.mp3"}, 403, "source"),
        ({"source": "{folder}/open/link.mp3"}, 403, "source"),
        ({"source": "{site}/public/%2e%2e/private/a.mp3"}, 403, "source"),
        ({"source": "s3://bucket/in/../other/a.mp3"}, 403, "source"),
        ({"source": "s3://bucket/inner/a.mp3"}, 403, "source"),
        ({"source": "upload://a.mp3"}, 400, "source"),
        ({"source": "open/a.mp3"}, 400, "source"),
        ({"source": "/a\0b"}, 400, "source"),
        ({"webhook_url": "{site}/hook"}, 403, "webhook_url"),
        ({"options": {"model": "openai/whisper-large-v3"}}, 400, "model"),
        ({"options": {"langauge": "en"}}, 400, "options.langauge"),
        ({"kind": "dance"}, 400, "kind"),
        ({"priority": 10**30}, 400, "priority"),
        ({"metadata": {"a": "x" * 20_000}}, 400, "metadata"),
    ],
)
@pytest.mark.parametrize("path", ["/v1/jobs", "/v1/batches"])
def test_a_request_is_refused_by_name(service, site, path, body, status, param):
    text = json.dumps({"source": "{folder}/open/a.mp3"} | body)
    text = text.replace("{folder}", str(service.folder)).replace("{site}", site)
    answer = service.http.post(path, content=text)
    if path == "/v1/batches" and site in text and param == "source":
        status = 400  # the web cannot be listed
    assert (answer.status_code, answer.json()["error"]["param"]) == (status, param)


FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


@pytest.mark.parametrize(
    ("headers", "content", "status", "message"),
    [
        ({}, b"{", 400, "Invalid JSON"),
        ({}, b"[" * 100_000, 400, "recursion limit"),
        ({}, b" " * 1_100_000, 413, "at most 1 MiB"),
        (FORM, PART + b"half of a file", 400, "ends before its closing boundary"),
        (FORM, PART.replace(b'"file"', b'"audio"') + b"x\r\n--b--\r\n", 400, "must be named file"),
        (FORM, (PART + b"x\r\n") * 2 + b"--b--\r\n", 400, "two files"),
        (FORM, b"nonsense", 400, "cannot be read"),
        (FORM, [PART, *[bytes(1_000_000)] * 21], 413, "at most 0.02 GB"),
    ],
    ids=range(8),
)
def test_a_broken_body_is_refused_and_leaves_nothing(service, headers, content, status, message):
    before = stored(service)
    answer = service.http.post("/v1/jobs", headers=headers, content=content)
    assert (answer.status_code, stored(service)) == (status, before)
    assert message in answer.json()["error"]["message"]


def test_an_upload_that_breaks_off_leaves_nothing(service):
    before = stored(service)
    head = f"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Type: {FORM['Content-Type']}\r\n"
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(
            f"{head}Content-Length: 9000000\r\n\r\n".encode() + PART + bytes(3_000_000)
        )
        wait_until(lambda: any(path.stat().st_size for path in stored(service) - before))
    wait_until(lambda: stored(service) == before)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "pages.example"}, 403),
        ({"Origin": "https://pages.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
    ],
)
def test_without_keys_only_this_machine_s_programs_are_answered(service, headers, status):
    assert service.http.get("/v1/jobs", headers=headers).status_code == status


def test_the_openapi_page_describes_what_is_really_sent(service, client, folder):
    description = service.http.get("/openapi.json").json()
    validate(description)
    job = client.wait(client.upload(WELCOME).id).id
    batch = client.wait_batch(client.submit_batch(copies(folder, ["a.mp3"])).id).id
    schedule = client.create_schedule("n", "@yearly", folder).id
    known = {"job_id": job, "batch_id": batch, "schedule_id": schedule, "model": "whisper-1"}
    known["key_id"] = "0" * 32
    for names in (known, dict.fromkeys(known, "0" * 32), dict.fromkeys(known, "x")):
        for template, operations in description["paths"].items():
            for method, operation in operations.items():
                if method == "delete" and names is known:
                    continue
                answer = service.http.request(method, template.format(**names))
                assert answer.status_code < 500
                status = "4XX" if answer.is_client_error else str(answer.status_code)
                if status == "204" and status in operation["responses"]:
                    continue
                kind = answer.headers["content-type"].partition(";")[0]
                schema = operation["responses"][status]["content"][kind]["schema"]
                if kind == "application/json":
                    OAS31Validator(description | schema).validate(answer.json())


def test_metrics_and_logs(service, client):
    job = client.wait(client.upload(WELCOME, {"seed": 99}).id)

    def samples():
        families = text_string_to_metric_families(service.http.get("/metrics").text)
        return {
            (s.name, s.labels.get("state") or s.labels.get("model")): s.value
            for family in families
            for s in family.samples
        }

    wait_until(
        lambda: samples()["speechmill_worker_audio_seconds_total", None] >= job.audio_seconds
    )
    assert samples()["speechmill_jobs", "succeeded"] == len(list(client.jobs(state="succeeded")))
    workers = {key[1]: n for key, n in samples().items() if key[0] == "speechmill_workers"}
    (worker,) = client.workers()
    assert "piper" in workers
    assert {model for model, n in workers.items() if n == 1} == set(worker.models)
    records = [json.loads(line) for line in service.processes[0].log.read_text().splitlines()]
    events = {record["event"] for record in records if record.get("job_id") == job.id}
    assert events == {"job_submitted", "job_started", "job_succeeded"}
    assert [record for record in records if record["level"] == "ERROR"] == []


def test_forgetting_asks_first_and_takes_uploads_of_the_same_bytes(service, client, folder):
    copies(folder, ["secret.mp3"])
    path, output = folder / "secret.mp3", folder / "out"
    client.wait_batch(client.submit_batch(path, output=output).id)
    upload = client.wait(client.upload(path).id)
    plan = client.forget(folder, outputs=True)
    assert (plan.removed, plan.jobs, plan.transcripts, plan.uploads, plan.outputs) == (
        False,
        2,
        1,
        1,
        2,
    )
    assert client.result(upload.id).provenance.source == "upload:secret.mp3"
    assert client.forget(folder, outputs=True, yes=True).removed
    assert service.http.get(f"/v1/jobs/{upload.id}").status_code == 404
    assert [*output.iterdir(), *service.folder.glob(f"home/uploads/*/{upload.id}")] == []
    for sources in ([], ["relative/path"]):
        assert service.http.post("/v1/forget", json={"sources": sources}).status_code == 400

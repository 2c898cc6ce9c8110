"""One `speechmill serve`, whose stand-in model says what the prompt gives it."""

import csv
import io
import json
import sqlite3
import wave
from contextlib import closing

import docx
import numpy as np
import pytest
from pyarrow import parquet

from harness.cluster import Cluster
from speechmill import ApiError, Segment
from tests.service import copies


@pytest.fixture(scope="module")
def service(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("service")
    settings = {"home": folder / "home", "allowed_roots": folder / "open", "api_keys": "one,two"}
    with Cluster(folder, "tests.api.dashboard.standin", model=tiny.name, **settings) as cluster:
        cluster.settings |= {"server_url": cluster.url, "api_key": "two"}
        cluster.http.headers["Authorization"] = "Bearer two"
        cluster.serve()
        yield cluster


def done(service, name, said, **options):
    source = copies(service.folder / "open", [name]) / name
    job = service.client.submit(source, {"prompt": f"say {said}", **options})
    return service.client.wait(job.id).id


def refusal(call, *arguments):
    with pytest.raises(ApiError) as caught:
        call(*arguments)
    return caught.value.status, caught.value.code


def test_versions_through_the_client(service):
    client, job = service.client, done(service, "a.mp3", "Mister Kilter|=1+1 <b>")
    change = [{"index": 0, "text": " Mister\nQuilter", "speaker": "A"}]
    assert client.correct(job, 1, change, {"A": "Ann"}).version == 2
    assert refusal(client.correct, job, 1, change) == (409, "stale_version")
    assert client.correct(job, 2, change).version == 2
    for wrong in ([{"index": 9, "text": ""}], [{"index": 0, "speaker": "Ann"}], change * 2):
        assert refusal(client.correct, job, 2, wrong) == (400, "invalid_request")
    assert refusal(client.correct, job, 2, [], {"Q": "Jo"}) == (400, "invalid_request")
    assert refusal(client.result, job, 3) == (404, "not_found")
    [hit] = client.search("quilters", speaker="ann", folder=str(service.folder), since="2020-01-01")
    assert (hit.text, hit.speaker) == ("Mister Quilter", "A")
    paragraphs = docx.Document(io.BytesIO(client.download(job, "docx"))).paragraphs
    assert [p.text[11:] for p in paragraphs[1:]] == ["Ann: Mister Quilter", "=1+1 <b>"]
    assert client.restore(job, 2, 1).segments == client.result(job, 1).segments
    told = [(v.version, v.author, v.restored) for v in client.versions(job)]
    assert told == [(1, "speechmill", None), (2, "key 1", None), (3, "key 1", 1)]
    assert client.mark_checked(job).checked_at
    assert job not in [each.id for each in client.jobs(checked=False)]


def test_what_the_local_command_wrote_outside_the_roots_is_corrected_too(service):
    source, output = copies(service.folder / "mine", ["b.mp3"]), service.folder / "out"
    service.run(
        "transcribe", source, "-o", output, "--prompt", "say zebra", "--formats", "txt,docx"
    )
    [hit] = service.client.search("zebra")
    service.client.correct(hit.job_id, 1, [{"index": 0, "text": "cobra"}])
    assert (output / "b.mp3.txt").read_text() == "cobra\n"
    assert "cobra" in docx.Document(output / "b.mp3.docx").paragraphs[1].text
    assert "Corrected, and so left" in service.run("transcribe", source, "-o", output, "--redo")


def test_a_redacted_span_is_silent_and_in_no_window_event_or_log(service):
    with closing(sqlite3.connect(service.folder / "home/speechmill.db")) as database:
        database.executescript(
            "CREATE TABLE seen (reading); CREATE TRIGGER spy AFTER INSERT ON windows "
            "BEGIN INSERT INTO seen VALUES (new.reading); END"
        )
        done(service, "d.mp3", "no number", redact="cards")
        job = done(service, "c.mp3", "my card is|4532 0151 1283 0366|thank you", redact="cards")
        [[saved]] = database.execute("SELECT reading FROM seen")
    assert "no number" in saved
    [span] = service.client.result(job).redactions
    with wave.open(io.BytesIO(service.http.get(f"/v1/jobs/{job}/audio").content)) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    first, past = round(span.start * 16_000), round(span.end * 16_000)
    assert [part.any() for part in np.split(samples, [first, past])] == [True, False, True]
    ranged = {"Range": f"bytes={2 * first + 101}-{2 * past}"}
    assert not any(service.http.get(f"/v1/jobs/{job}/audio", headers=ranged).content)
    said = [event.text for event in service.client.events(job) if isinstance(event, Segment)]
    assert said == ["my card is", "[card]", "thank you"]
    assert "0151 1283" not in service.processes[0].log.read_text()


def test_a_batch_and_the_archive_are_exported_in_each_format(service):
    folder = copies(service.folder / "open/talks", ["1.mp3", "2.mp3"])
    (manifest := folder / "list.csv").write_text("path,reel\n1.mp3,é7\n2.mp3,8\n")
    batch = service.client.submit_batch(manifest=manifest, options={"prompt": "say =sum|second"})
    service.client.wait_batch(batch.id)

    def exported(name, *flags):
        service.run("export", "-o", service.folder / name, *flags)
        return service.folder / name

    rows = list(map(json.loads, exported("a.jsonl", "--batch", batch.id).read_text().splitlines()))
    assert [(r["text"], r["metadata"]["reel"]) for r in rows[1:3]] == [
        ("second", "é7"),
        ("=sum", "8"),
    ]
    table = csv.DictReader(exported("a.CSV", "--batch", batch.id).read_text().splitlines())
    assert [row["text"] for row in table] == ["'=sum", "second"] * 2
    for flags in ((), ("--local",)):
        archive = parquet.read_table(exported("all.parquet", *flags)).to_pylist()
        own = [
            r | {"metadata": json.loads(r["metadata"])}
            for r in archive
            if r["batch_id"] == batch.id
        ]
        assert sorted(own, key=str) == sorted(rows, key=str)
    assert "give --format" in service.run("export", "-o", "a.xls", status=2)

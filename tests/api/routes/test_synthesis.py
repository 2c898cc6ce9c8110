"""Real Piper behind the API, on PostgreSQL, Redis and S3."""

import base64
import io
import json
from contextlib import closing

import openai
import pytest
from mutagen.mp4 import MP4

from harness import outetts as outetts
from harness.books import epub, picture
from harness.cluster import Cluster
from harness.servers import Redis
from harness.waiting import wait_until
from speechmill import ApiError, JobFailedError, Step
from speechmill.formats.table import AUDIO_FORMATS
from tests.cli.sounds import RATE, samples_of
from tests.service import counts

TEXT = "The ferry leaves at 7.\n\n* * *\n\nIt stops at the café."


@pytest.fixture(scope="module")
def service(tmp_path_factory, tiny, postgres, s3):
    folder, prefix = tmp_path_factory.mktemp("speech"), s3.new_prefix()
    outetts.build(folder / "oute")
    with (
        closing(Redis()) as redis,
        Cluster(
            folder,
            "speechmill_cli",
            s3.environment,
            model=tiny.name,
            speech_models=f"piper,{folder / 'oute'}",
            database_url=postgres.new_database(),
            broker_url=redis.url,
            storage_url=f"{prefix}/store",
            allowed_roots=f"{folder}/in,{prefix}/in,{prefix}/out",
            lease_seconds=3,
        ) as cluster,
    ):
        cluster.prefix, cluster.settings["server_url"] = prefix, cluster.url
        (folder / "in").mkdir()
        cluster.serve("--no-worker")
        cluster.worker()
        yield cluster


@pytest.fixture
def speak(service):
    with openai.OpenAI(base_url=f"{service.url}/v1", api_key="none", max_retries=0) as client:
        yield lambda **more: client.audio.speech.create(
            **{"model": "tts-1", "voice": "alloy", "input": TEXT} | more
        )


def test_openai_s_package_gets_every_format(speak):
    pcm = speak(response_format="pcm").content
    for name, media_type in ((each.name, each.media_type) for each in AUDIO_FORMATS.values()):
        answer = speak(response_format=name) if name != "mp3" else speak()
        assert answer.response.headers["content-type"] == media_type
        assert len(samples_of(answer.content, name)[0]) == pytest.approx(len(pcm) / 2, abs=2048)
    assert len(speak(response_format="pcm", speed=2).content) < 0.6 * len(pcm)
    assert speak(response_format="pcm", voice={"id": "en_US-john-medium"}).content != pcm
    assert speak(input="Say 你好.").response.headers["x-speechmill-warnings"] == "unspoken"

    lines = speak(response_format="flac", stream_format="sse", input=f"{TEXT} ").text.splitlines()
    *deltas, done = (json.loads(line[6:]) for line in lines if line.startswith("data: {"))
    assert len(deltas) > 1
    flac = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    assert (samples_of(flac, "flac")[0] == samples_of(pcm, "pcm")[0]).all()
    assert (done["type"], done["usage"]["output_tokens"] > 0) == ("speech.audio.done", True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"input": " "}, "input: it is empty"),
        ({"input": "你好"}, "你好"),
        ({"input": "你好", "stream_format": "sse"}, "你好"),
        ({"voice": "nobody"}, "nobody"),
        ({"model": "whisper-1"}, "not offered here to synthesize"),
        ({"speed": 5}, "speed"),
        ({"response_format": "m4b", "stream_format": "sse"}, "cannot be streamed"),
    ],
)
def test_a_wrong_call_is_a_bad_request(speak, given, message):
    with pytest.raises(openai.BadRequestError, match=message):
        speak(**given)


def test_piper_speaks_despite_instructions_and_says_so(service):
    body = {
        "model": "gpt-4o-mini-tts",
        "voice": "alloy",
        "input": "Hello.",
        "instructions": "Sing.",
    }
    answer = service.http.post("/v1/audio/speech", json=body)
    assert (answer.status_code, answer.headers["X-Speechmill-Warnings"]) == (
        200,
        "instructions_ignored",
    )


def test_events_pair_text_and_audio_while_a_job_runs_and_after(service):
    client, text = service.client, TEXT + " Count on." * 30
    job = client.submit_text(text, {"format": "flac"})
    live = list(client.events(job.id))
    steps = [item for item in live if isinstance(item, Step)]
    assert any(
        item.state == "running" for item in live[live.index(steps[0]) :] if item not in steps
    )
    assert [step.step for step in steps] == list(range(33))
    assert " ".join(step.text for step in steps).split() == text.split()
    assert (steps[1].text, steps[1].audio) == ("* * *", b"")
    assert b"".join(step.audio for step in steps) == b"".join(client.audio(job.id, "pcm"))
    assert [step.start for step in steps] == [s.start for s in client.speech(job.id).segments]
    assert [item for item in client.events(job.id) if isinstance(item, Step)] == steps
    assert service.http.get(f"/v1/jobs/{job.id}/result").content[:4] == b"fLaC"

    path = f"/v1/jobs/{job.id}/events"
    ids = [line[4:] for line in service.http.get(path).text.splitlines() if line.startswith("id:")]
    rest = service.http.get(path, headers={"Last-Event-ID": ids[-2]}).text
    names = [line[7:] for line in rest.splitlines() if line.startswith("event:")]
    assert (names, rest.count('"step": 32')) == (["text", "audio", "done"], 2)


def test_a_book_is_uploaded_and_its_next_draft_needs_one_sentence(service, tmp_path):
    def draft(last):
        pages = {"a": "<p>The ferry leaves at noon on most days of the week.</p>", "b": last}
        (tmp_path / "b.epub").write_bytes(epub(pages, {"a": "A", "b": "B"}, cover=picture()))
        options = {"format": "m4b", "lexicon": {"Aoife": "ee-fa"}}
        job = service.client.upload(tmp_path / "b.epub", options, kind="synthesize")
        return job.id, service.client.speech(service.client.wait(job.id).id)

    (_, first), (job_id, second) = draft("Go."), draft("Aoife.")
    assert 0 < second.usage.prompt_tokens < first.usage.prompt_tokens / 4
    assert second.segments[-1].spoken == "Ee-fa."
    m4b = MP4(io.BytesIO(b"".join(service.client.audio(job_id))))
    assert ([c.title for c in m4b.chapters], bytes(m4b["covr"][0])) == (["A", "B"], picture())
    assert ("en_GB-cori-high", "en", "GB") in {
        (voice.id, voice.language, voice.region) for voice in service.client.voices()
    }


def test_the_command_has_a_server_speak_only_what_changed(service):
    def tokens(text):
        (service.folder / "draft.txt").write_text(f"It was a long and quiet night at sea. {text}")
        service.run("synthesize", "draft.txt", "-o", "drafts", "--server", service.url, home="own")
        made = json.loads((service.folder / "drafts/draft.txt.json").read_bytes())
        return made["usage"]["prompt_tokens"]

    assert tokens("Yes.") / 4 > tokens("No.") > 0


def test_a_book_in_a_bucket_gets_a_file_for_each_chapter_there_or_here(service, s3):
    source = f"{service.prefix}/in/shelf/"
    book = epub({"a": "Good day.", "b": "Good night."}, {"a": "Día 1", "b": "Night"})
    s3.put(f"{source}b.epub", book)
    for output in (f"{service.prefix}/out/shelf", "shelf"):
        flags = "--format", "mp3", "--split-chapters", "--server", service.url
        service.run("synthesize", source, "-o", output, *flags)
    for name in ("mp3.m3u", "chapters/01 Día 1.mp3", "chapters/02 Night.mp3"):
        there = s3.get(f"{service.prefix}/out/shelf/b.epub.{name}")
        assert there == (service.folder / f"shelf/b.epub.{name}").read_bytes()
    assert not (service.folder / "shelf/b.epub.mp3").exists()


def test_a_schedule_keeps_a_book_s_chapters_up_to_date(service, s3):
    def night():
        return client.wait_batch(client.run_schedule(schedule.id).id, timeout=60).summary.succeeded

    client, shelf = service.client, f"{service.prefix}/in/nightly"
    s3.put(f"{shelf}/b.md", b"# One\n\nYes.\n\n# Two\n\nNo.")
    options = {"split_chapters": True}
    schedule = client.create_schedule(
        "Books", "@yearly", shelf, options, kind="synthesize", output=shelf, formats=["mp3", "txt"]
    )
    assert [night(), night()] == [1, 0]
    s3.put(f"{shelf}/b.md", b"# One\n\nYes.\n\n# Last\n\nNo.")
    assert night() == 1
    assert s3.names(f"{shelf}/b.md.chapters") == ["01 One.mp3", "02 Last.mp3"]
    client.delete_schedule(schedule.id)


def test_a_codec_model_streams_each_job_s_own_words(service):
    (profile := service.folder / "in/anna.json").write_bytes(outetts.profile())
    options = {"model": str(service.folder / "oute"), "voice": str(profile)}
    texts = ["One small boat", "Two big ships sail"]
    jobs = [service.client.submit_text(text, options) for text in texts]
    for job, text in zip(jobs, texts, strict=True):
        steps = [item for item in service.client.events(job.id) if isinstance(item, Step)]
        assert "".join(step.text for step in steps).split() == text.split()
        assert len(steps) >= len(text.split())
        assert b"".join(s.audio for s in steps) == b"".join(service.client.audio(job.id, "pcm"))
    with pytest.raises(ApiError, match="ALLOWED_ROOTS"):
        service.client.submit_text("Hi", options | {"voice": str(service.folder / "x.json")})


def test_a_killed_worker_s_book_is_finished_and_deleting_leaves_nothing(service, s3, tmp_path):
    client, text = service.client, " ".join(f"This is sentence {number}." for number in range(50))
    (tmp_path / "book.txt").write_text(text)
    job = client.upload(tmp_path / "book.txt", kind="synthesize")
    wait_until(lambda: client.job(job.id).progress > 0.1)
    service.processes[1].kill()
    assert any(job.id in name for name in s3.names(f"{service.prefix}/store/results/pieces"))
    service.worker()
    assert (client.wait(job.id).attempt, client.result(job.id).text) == (2, text)
    wav = service.http.get(f"/v1/jobs/{job.id}/result")
    assert len(samples_of(wav.content, "wav")[0]) == round(client.job(job.id).audio_seconds * RATE)
    part = service.http.get(f"/v1/jobs/{job.id}/audio", headers={"Range": "bytes=40-9999"})
    assert part.content == wav.content[40:10_000]
    assert not list(client.search("sentence"))
    client.delete(job.id)
    assert not any(job.id in name for name in s3.names(f"{service.prefix}/store"))


def test_the_client_speaks_into_a_file_and_verifies(service, tmp_path):
    speech = service.client.synthesize("Good morning.", tmp_path / "a.Opus", {"verify": True})
    assert "morning" in speech.segments[0].heard
    assert samples_of((tmp_path / "a.Opus").read_bytes(), "opus")[1] == pytest.approx(
        speech.duration, abs=0.01
    )
    with pytest.raises(JobFailedError, match="unspeakable"):
        service.client.synthesize("***", tmp_path / "b.wav")
    assert [path.name for path in tmp_path.iterdir()] == ["a.Opus"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"kind": "synthesize"}, "give either text or source"),
        ({"kind": "synthesize", "text": "\n"}, "text: it is empty"),
        ({"text": "Hello"}, 'needs "kind"'),
        ({"kind": "synthesize", "text": "a", "options": {"words": True}}, "options.words"),
        ({"source": "/a.mp3", "options": {"voice": "a"}}, "options.voice"),
    ],
)
def test_a_wrong_job_is_refused(service, body, message):
    answer = service.http.post("/v1/jobs", json=body)
    assert (answer.status_code, message in answer.json()["error"]["message"]) == (400, True)


def test_a_schedule_speaks_only_the_new_texts(service, s3):
    source, output = f"{service.prefix}/in/texts", f"{service.prefix}/out/texts"
    s3.put(f"{source}/a.txt", b"First.")
    s3.put(f"{source}/cover.jpg", b"picture")
    flags = "--kind", "synthesize", "--speed", "1.2", "--formats", "mp3,vtt", "--paused"
    service.run("schedules", "create", source, "-o", output, "--timezone", "UTC", *flags)
    [schedule] = service.client.schedules()

    def run():
        return service.client.wait_batch(service.client.run_schedule(schedule.id).id)

    assert (counts(first := run()), first.kind) == ({"succeeded": 1, "skipped": 1}, "synthesize")
    s3.put(f"{source}/b.txt", b"First.")
    summary = run().summary
    assert (summary.new, summary.reused, summary.skipped_because.unchanged) == (1, 1, 1)
    assert s3.names(output) == [f"{n}.txt.{f}" for n in "ab" for f in ("json", "mp3", "vtt")]
    assert s3.get(f"{output}/a.txt.mp3") == s3.get(f"{output}/b.txt.mp3")
    service.run("schedules", "change", "texts", "--seed", "2")
    assert run().summary.new == 2
    assert json.loads(s3.get(f"{output}/a.txt.json"))["provenance"]["options"]["speed"] == 1.2


def test_a_manifest_s_rows_are_redone_when_their_text_changes(service, s3):
    manifest, output = f"{service.prefix}/in/rows.csv", f"{service.prefix}/out/rows"
    rows = "name,voice,text\na,,Hello.\nb,en_US-john-medium,{}\nc,/etc/x.onnx,No.\na,,Other.\n"
    made = {"kind": "synthesize", "manifest": manifest, "output": output, "paused": True}
    schedule = service.client.create_schedule("rows", "@daily", **made)
    for word, num_done in (("Yes.", 2), ("Maybe.", 1)):
        s3.put(manifest, rows.format(word).encode())
        batch = service.client.wait_batch(service.client.run_schedule(schedule.id).id)
        assert batch.counts.succeeded == num_done
        codes = {line.error.code for line in service.client.report(batch.id) if line.error}
        assert codes == {"not_allowed", "invalid_row"}
        assert json.loads(s3.get(f"{output}/b.json"))["text"] == word
    assert s3.names(output) == ["a.json", "a.wav", "b.json", "b.wav"]
    service.client.delete_schedule(schedule.id)

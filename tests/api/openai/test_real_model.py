"""whisper-tiny behind the API, through the openai package and the commands."""

import json
import os
import shutil

import openai
import pytest

from harness.cluster import Cluster
from harness.media import EXAMPLES, SPOKEN, word_errors
from speechmill import JobFailedError
from tests.service import WELCOME

pytestmark = pytest.mark.slow
LIGHTHOUSE = EXAMPLES / "talks/lighthouse.m4a"


@pytest.fixture(scope="module")
def service(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("service")
    settings = {"model": tiny.name, "api_keys": "key", "api_key": "key", "allowed_roots": folder}
    settings["speaker_model"] = os.environ.get("TEST_SPEAKER_MODEL", "")
    with Cluster(folder, "speechmill_cli", **settings) as cluster:
        cluster.settings["server_url"] = cluster.url
        cluster.serve()
        yield cluster


@pytest.fixture
def sdk(service):
    with openai.OpenAI(base_url=f"{service.url}/v1", api_key="key") as client:
        yield client


@pytest.mark.filterwarnings("ignore:deprecated")  # OpenAI's own translations route
def test_every_response_format(sdk, tiny):
    def ask(response_format, **more):
        create = sdk.audio.transcriptions.create
        return create(file=WELCOME, model="whisper-1", response_format=response_format, **more)

    assert [model.id for model in sdk.models.list()] == [tiny.name, "whisper-1", "piper", "tts-1"]
    assert sdk.models.retrieve(tiny.name).id == tiny.name
    plain = ask("json")
    assert word_errors(SPOKEN["welcome.mp3"], plain.text) < 0.15
    assert ask("text") == f"{plain.text}\n"
    assert (ask("srt")[:8], ask("vtt")[:6]) == ("1\n00:00:", "WEBVTT")
    timed = ask(
        "verbose_json", timestamp_granularities=["word"], extra_body={"languages": ["de", "en"]}
    )
    assert [word.word for word in timed.words] == timed.text.split()
    assert 0 <= timed.words[0].start < timed.words[0].end <= timed.words[1].start < 1
    verbose = ask("verbose_json", timestamp_granularities=["segment"], language="en")
    type(verbose).model_validate(verbose.model_dump())
    assert (verbose.language, " ".join(s.text for s in verbose.segments)) == ("english", plain.text)
    translated = sdk.audio.translations.create(file=WELCOME.read_bytes(), model=tiny.name)
    assert "recording" in translated.text


def test_deltas_add_up_to_the_text(sdk, long_file):
    *deltas, done = sdk.audio.transcriptions.create(file=long_file, model="whisper-1", stream=True)
    assert len(deltas) > 2
    assert "".join(event.delta for event in deltas) == done.text
    assert (done.text.count("museum"), done.usage.output_tokens > 500) == (8, True)


def test_the_client_s_own_retries_make_one_job(service, sdk, long_file):
    before = len(list(service.client.jobs()))
    hasty = sdk.with_options(timeout=0.5, max_retries=50)
    answer = hasty.audio.transcriptions.with_raw_response.create(
        file=long_file, model="whisper-1", prompt="Hello."
    )
    assert answer.retries_taken > 0
    assert len(list(service.client.jobs())) == before + 1
    assert service.client.job(answer.request_id).priority == 100


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"file": b"<html>"}, "not_audio"),
        ({"file": b"<html>", "stream": True}, "not_audio"),
        ({"model": "no-such-model"}, "model_not_found"),
        ({"language": "klingon"}, "invalid_request"),
        ({"prompt": "word " * 400}, "invalid_options"),
        ({"response_format": "karaoke"}, "invalid_request"),
        ({"timestamp_granularities": ["word"]}, "unsupported"),
    ],
)
def test_a_bad_call_is_a_bad_request(sdk, given, code):
    with pytest.raises(openai.BadRequestError) as refused:
        sdk.audio.transcriptions.create(**{"file": WELCOME, "model": "whisper-1"} | given)
    assert refused.value.code == code


def test_a_playlist_cannot_open_another_file(service):
    playlist = service.folder / "list.mp3"
    shutil.copy(WELCOME, service.folder / "secret.mp3")
    playlist.write_text("ffconcat version 1.0\nfile secret.mp3\n")
    with pytest.raises(JobFailedError, match="not_audio"):
        service.client.transcribe(playlist)
    assert service.client.wait(service.client.submit(playlist).id).error.code == "not_audio"


def test_transcribe_through_a_server(service, tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "in")
    (source / "empty.wav").touch()
    arguments = "transcribe", source, "-o", tmp_path / "out", "--server", service.url
    printed = service.run(*arguments, "--report", tmp_path / "r.jsonl", status=1)
    assert "3 succeeded, 1 failed, 2 skipped" in printed
    assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 6
    for name, text in SPOKEN.items():
        assert word_errors(text, (tmp_path / f"out/{name}.txt").read_text()) < 0.15
    before = len(list(service.client.jobs()))
    assert "3 files needed no model" in service.run(*arguments, "--formats", "srt", status=1)
    assert (tmp_path / "out/welcome.mp3.srt").exists()
    assert len(list(service.client.jobs())) == before
    assert "invalid_api_key" in service.run(*arguments, status=2, api_key="wrong")

    (edited := tmp_path / "out/welcome.mp3.txt").write_text("corrected")
    home = {"home": tmp_path / "home"}
    printed = service.run(*arguments, "--redo", "--include", "welcome*", **home)
    assert f"Kept: {edited}" in printed
    assert (edited.read_text(), next(service.client.jobs()).source) == (
        "corrected",
        "upload:welcome.mp3",
    )
    printed = service.run("forget", source / "welcome.mp3", "--yes")
    assert f"On {service.url}, this removes" in printed
    assert "upload:welcome.mp3" not in {job.source for job in service.client.jobs()}


def test_synthesize_through_a_server(service, tmp_path):
    (tmp_path / "rows.csv").write_text("name,text\nhello,Hello there.\n")
    (tmp_path / "a.txt").write_text("Good morning.")
    there = "-o", tmp_path / "out", "--server", service.url, "--format", "wav,mp3"
    for origin in (["--manifest", tmp_path / "rows.csv"], [tmp_path / "a.txt"]):
        assert "1 succeeded" in service.run("synthesize", *origin, *there)
    job = next(service.client.jobs())
    for name in ("wav", "mp3"):
        spoken = b"".join(service.client.audio(job.id, name))
        assert (tmp_path / f"out/a.txt.{name}").read_bytes() == spoken
    assert json.loads((tmp_path / "out/hello.json").read_text())["text"] == "Hello there."


def test_the_jobs_and_batches_commands(service):
    job = json.loads(service.run("jobs", "submit", WELCOME, "--wait", "--json"))["id"]
    assert "archive" in service.run("jobs", "result", job, "--format", "SRT")
    assert f"{job}  succeeded  100%  upload:welcome.mp3" in service.run("jobs", "list")
    service.run("jobs", "delete", job)
    assert "there is no job" in service.run("jobs", "show", job, status=2)

    shutil.copytree(EXAMPLES, service.folder / "in")
    printed = service.run(
        "batches", "create", "in", "-o", "out", "--include", "*.opus", "--wait", "--json"
    )
    batch = json.loads(printed.splitlines()[-1])["id"]
    assert "voicemail.opus,succeeded" in service.run("batches", "report", batch, "--format", "csv")
    assert "finished | 1 succeeded" in service.run("batches", "list")
    assert "finished batch cannot be paused" in service.run("batches", "pause", batch, status=2)
    assert "cpu" in service.run("workers")


def test_what_storage_has_lost_is_made_again(service, sdk, tmp_path):
    for turn in range(2):
        assert sdk.audio.transcriptions.create(file=WELCOME, model="whisper-1", prompt="Lost.").text
        service.run("transcribe", WELCOME, "-o", tmp_path / f"{turn}", "--server", service.url)
        shutil.rmtree(service.folder / "0-serve/results")


@pytest.mark.usefixtures("speaker_model")
def test_diarized_json_whole_and_as_a_stream(sdk, speech_sets):
    call = {"file": speech_sets / "calls/bank-0002-both.mp3", "model": "gpt-4o-transcribe-diarize"}
    call |= {"response_format": "diarized_json", "chunking_strategy": "auto", "language": "en"}
    events = list(sdk.audio.transcriptions.create(**call, stream=True))
    whole = sdk.audio.transcriptions.create(**call)
    turns = [(s.speaker, s.text) for s in whole.segments]
    assert [(e.speaker, e.text) for e in events if e.type == "transcript.text.segment"] == turns
    assert (whole.task, events[-1].text) == ("transcribe", whole.text)
    assert {who for who, text in turns if "help you" in text} == {"A"}
    assert {who for who, text in turns if "Patricia" in text} == {"B"}

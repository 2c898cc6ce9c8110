"""A job's recording, as a browser asks for it: in ranges, and on the transcript's clock."""

import io
import os
import wave

import av
import numpy as np
import pytest

from harness.cluster import Cluster
from harness.media import RATE, decode, encode, tagged
from speechmill.formats.audio import wav_header
from tests.service import WELCOME
from tests.web import web_server

HEADER_BYTES = 44


@pytest.fixture(scope="module")
def site():
    def answer(_request, _body):
        return 200, {}, WELCOME.read_bytes()

    with web_server(answer) as host:
        yield f"http://{host}"


@pytest.fixture(scope="module")
def service(tmp_path_factory, tiny, s3, site):
    folder, prefix = tmp_path_factory.mktemp("audio"), s3.new_prefix()
    (folder / "in").mkdir()
    settings = {"model": tiny.name, "allowed_roots": f"{folder}/in,{prefix},{site}"}
    with Cluster(folder, environment=s3.environment, **settings) as cluster:
        cluster.prefix = prefix
        cluster.serve()
        yield cluster


@pytest.fixture
def recording(service, request):
    path = service.folder / "in" / f"{request.node.originalname}.mp3"
    path.write_bytes(tagged(WELCOME, path))
    return path


def ended(service, **request):
    job = service.http.post("/v1/jobs", **request).json()
    return service.http.get(f"/v1/jobs/{job['id']}?wait=60").json()


def audio_of(service, source):
    job = ended(service, json={"source": str(source)})
    assert job["state"] == "succeeded", job
    return f"/v1/jobs/{job['id']}/audio"


def refusal(answer):
    return answer.status_code, answer.json()["error"]["code"]


def drift_seconds(service, route, heard, at):
    """How far the second that is served for this moment lies from where the model heard it."""
    first = HEADER_BYTES + 2 * at * RATE
    answer = service.http.get(route, headers={"Range": f"bytes={first}-{first + 2 * RATE - 1}"})
    assert (answer.status_code, answer.headers["Content-Type"]) == (206, "audio/wav")
    served = np.frombuffer(answer.content, "<i2") / 32_767
    around = np.pad(heard, RATE)[at * RATE : (at + 3) * RATE].astype(float)
    size = 4 * RATE
    match = np.fft.irfft(np.fft.rfft(around, size) * np.fft.rfft(served, size).conj())[: 2 * RATE]
    energy = np.cumsum(around**2)
    likeness = match / np.sqrt((energy[RATE:] - energy[:-RATE]) * (served**2).sum() + 1e-9)
    assert likeness.max() > 0.8
    return abs(likeness.argmax() / RATE - 1)


def test_a_file_that_browsers_play_is_sent_as_it_is_in_any_range(service, recording):
    route, data = audio_of(service, recording), recording.read_bytes()
    size = len(data)
    for unusable in ("", "bytes=0-1,5-6", "bytes=-", "seconds=1-2"):
        whole = service.http.get(route, headers={"Range": unusable})
        assert (whole.status_code, whole.content) == (200, data)
    assert whole.headers["Content-Type"] == "audio/mpeg"
    assert whole.headers["Accept-Ranges"] == "bytes"
    for asked, start, end in [
        ("0-0", 0, 1),
        ("100-199", 100, 200),
        ("100-", 100, size),
        ("-10", size - 10, size),
        (f"5-{size * 2}", 5, size),
    ]:
        part = service.http.get(route, headers={"Range": f"bytes={asked}"})
        assert (part.status_code, part.content) == (206, data[start:end])
        assert part.headers["Content-Range"] == f"bytes {start}-{end - 1}/{size}"
    past = service.http.get(route, headers={"Range": f"bytes={size}-"})
    assert refusal(past) == (416, "range_not_satisfiable")
    assert past.headers["Content-Range"] == f"bytes */{size}"


def test_any_recording_can_be_had_as_a_whole_wav_file(service, recording, welcome):
    answer = service.http.get(audio_of(service, recording), params={"format": "wav"})
    with wave.open(io.BytesIO(answer.content)) as file:
        assert (file.getframerate(), file.getnchannels()) == (RATE, 1)
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32_767
    assert len(samples) == pytest.approx(len(welcome), abs=RATE / 1000)
    assert np.abs(samples[: 5 * RATE] - welcome[: 5 * RATE]).max() < 0.001


@pytest.mark.parametrize(
    ("name", "codec", "more"),
    [
        ("phone.wav", "pcm_mulaw", {"rate": 8000}),
        ("dictation.wav", "adpcm_ima_wav", {}),
        ("lossless.m4a", "alac", {}),
        ("raw.aac", "aac", {"container": "adts"}),
        ("call.mka", "libopus", {"rate": 48_000, "container": "matroska"}),
        ("only-from-the-start.au", "pcm_s16be", {}),
        ("gap.ts", "mp2", {"container": "mpegts", "keep": lambda time: not 10 < time < 15}),
    ],
)
def test_a_format_that_browsers_refuse_is_decoded_at_the_very_place(
    service, lighthouse, name, codec, more
):
    path = encode(service.folder / "in" / name, lighthouse, codec, **more)
    route, (heard, _) = audio_of(service, path), decode(path)
    for at in (35, 2, 20, 0):  # far ahead, back, a little ahead, and the start
        assert drift_seconds(service, route, heard, at) < 0.01


def test_a_wav_file_beyond_four_gigabytes_states_its_length(tmp_path):
    seconds = 40 * 3600
    with (tmp_path / "sparse.wav").open("w+b") as file:
        file.truncate(file.write(wav_header(size := seconds * RATE * 2, RATE)) + size)
        file.seek(0)
        with av.open(file, "r") as container:
            assert container.duration == seconds * av.time_base
    (tmp_path / "sparse.wav").unlink()


def test_an_upload_and_a_url_are_played(service, site):
    job = ended(service, files={"file": ("a.mp3", WELCOME.read_bytes())})
    for route in (f"/v1/jobs/{job['id']}/audio", audio_of(service, f"{site}/a.mp3")):
        assert service.http.get(route).content == WELCOME.read_bytes()


@pytest.mark.parametrize("name", ["read-in-parts.aiff", "copied-whole.au"])
def test_an_object_in_s3_is_decoded(service, s3, lighthouse, tmp_path, name):
    path = encode(tmp_path / name, lighthouse, "pcm_s16be")
    s3.put(uri := f"{service.prefix}/{name}", path.read_bytes())
    route = audio_of(service, uri)
    assert [drift_seconds(service, route, lighthouse, at) for at in (35, 2)] == [0, 0]


def test_an_object_in_s3_is_played_until_it_changes_or_goes(service, s3):
    s3.put(uri := f"{service.prefix}/a.mp3", data := tagged(WELCOME, "first"))
    route = audio_of(service, uri)
    assert service.http.get(route, headers={"Range": "bytes=1000-"}).content == data[1000:]
    s3.put(uri, tagged(WELCOME, "second"))
    assert refusal(service.http.get(route)) == (409, "source_changed")
    s3.delete(uri)
    assert refusal(service.http.get(route)) == (410, "source_gone")


def test_a_file_is_played_until_it_changes_or_goes(service, recording):
    route = audio_of(service, recording)
    assert service.http.get(route).status_code == 200
    os.utime(recording, (0, 0))
    assert service.http.get(route).content == recording.read_bytes()
    audio_of(service, recording := recording.rename(recording.with_name("moved.mp3")))
    assert service.http.get(route).content == recording.read_bytes()
    recording.write_bytes(WELCOME.read_bytes())
    assert refusal(service.http.get(route)) == (409, "source_changed")
    recording.unlink()
    assert refusal(service.http.get(route)) == (410, "source_gone")


def test_a_file_that_has_left_the_allowed_roots_is_not_played(service, recording):
    route = audio_of(service, recording)
    assert service.http.get(route).status_code == 200
    recording.symlink_to(recording.rename(service.folder / "private.mp3"))
    assert refusal(service.http.get(route)) == (403, "not_allowed")


def test_a_file_that_is_not_audio_is_never_sent(service):
    (path := service.folder / "in/notes.mp3").write_text("not for listeners")
    job = ended(service, json={"source": str(path)})
    assert refusal(service.http.get(f"/v1/jobs/{job['id']}/audio")) == (409, "no_result")
    assert refusal(service.http.get(f"/v1/jobs/{'0' * 32}/audio")) == (404, "not_found")

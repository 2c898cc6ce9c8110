"""Roots under a race, room for copies, and what S3 providers ask of requests."""

import base64
import hashlib
import shutil
import threading
from types import SimpleNamespace

import pytest

from speechmill.errors import JobError
from speechmill.places.access import Roots
from speechmill.places.places import Places
from speechmill.places.s3 import S3
from speechmill.places.scratch import Scratch
from speechmill_worker.scheduler.listing.sources import walk
from tests.web import web_server


@pytest.mark.parametrize("action", ["read", "write", "write below", "delete", "list"])
def test_a_link_that_is_swapped_in_after_the_check_leads_nowhere(tmp_path, monkeypatch, action):
    root, outside = tmp_path / "root", tmp_path / "outside"
    for folder in (root, outside):
        folder.mkdir()
    (outside / "a").write_text("secret")
    (root / "in").symlink_to(outside)
    monkeypatch.setattr(Roots, "check", lambda *_: None)  # it looked just before the swap
    places, uri = Places(0).within([root.as_uri()]), (root / "in").as_uri()
    actions = {
        "read": lambda: places.open(f"{uri}/a").__enter__(),
        "write": lambda: places.write(f"{uri}/a", "me", ["new"]),
        "write below": lambda: places.write(f"{uri}/new/a", "me", ["new"]),
        "delete": lambda: places.delete(f"{uri}/a"),
        "list": lambda: list(walk(places, uri)),
    }
    with pytest.raises(JobError, match="ALLOWED_ROOTS"):
        actions[action]()
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("a", "secret")]


def test_a_root_that_is_not_there_yet_is_made_and_a_long_name_fails_for_good(tmp_path):
    places = Places(0).within([(root := tmp_path / "a/b").as_uri()])
    places.write((root / "c/d").as_uri(), "me", ["text"])
    assert (root / "c/d").read_text() == "text"
    with pytest.raises(JobError, match="too long") as raised:
        places.write((root / ("n" * 300)).as_uri(), "me", ["text"])
    assert (raised.value.may_pass, [path.name for path in root.iterdir()]) == (False, ["c"])


def test_a_large_copy_waits_for_room_and_a_small_one_does_not(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    scratch, waits, taken = Scratch(), threading.Event(), []

    def copy(size):
        with scratch.room(waits.set) as take:
            take(size)
            taken.append(size)

    with scratch.room(bool) as take:
        take(10**10)  # alone, it may try
        threads = [threading.Thread(target=copy, args=[size]) for size in (10**8, 1000)]
        for thread in threads:
            thread.start()
        assert (waits.wait(30), taken) == (True, [1000])
    threads[0].join(30)
    assert taken == [1000, 10**8]


@pytest.fixture
def provider(monkeypatch):
    """It refuses to say whether the key `team` exists, as a policy for `team/*` does."""
    asked = []

    def answer(request, body):
        asked.append((request, body))
        if request.command == "HEAD":
            return 403, {}, b""
        item = "<Contents><Key>team/a.wav</Key><Size>1</Size><ETag>e</ETag></Contents>"
        return 200, {"ETag": "e"}, f"<Result><UploadId>u</UploadId>{item}</Result>".encode()

    with web_server(answer) as host:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        yield asked


def test_parts_are_equal_and_every_body_has_a_checksum(provider):
    places = Places(0, S3(is_requester_paying=True))
    places.write_bytes("s3://bucket/large", "me", [bytes(3_000_001)] * 7)
    places.write("s3://bucket/small", "me", ["text"])
    sent = [(request, body) for request, body in provider if request.command == "PUT"]
    assert [len(body) for _, body in sent] == [8 << 20, 8 << 20, 21_000_007 - (16 << 20), 4]
    for request, body in sent:
        assert base64.b64decode(request.headers["Content-MD5"]) == hashlib.md5(body).digest()
        assert "x-amz-request-payer" in request.headers["Authorization"]


def test_a_prefix_is_listed_though_its_name_is_refused_as_a_key(provider):
    found = walk(Places(0, S3(is_unsigned=True)), "s3://bucket/team")
    assert [each.uri for each in found] == ["s3://bucket/team/a.wav"]
    assert not any(request.headers["Authorization"] for request, _ in provider)

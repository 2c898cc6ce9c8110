"""`transcribe` between buckets, with and without a server."""

import json

from tests.service import WELCOME

NAMES = ["a b+c#?%2F.mp3", "sub/é.MP3", "no extension"]


def fill(cluster, s3):
    for name in NAMES:
        s3.put(f"{cluster.prefix}/in/{name}", WELCOME.read_bytes())
    for name in ("notes.txt", "unknown.dat", "sub/"):
        s3.put(f"{cluster.prefix}/in/{name}", b"" if name == "sub/" else b"Not a recording.")
    s3.put(f"{cluster.prefix}/inner/other.mp3", WELCOME.read_bytes())
    return f"{cluster.prefix}/in", f"{cluster.prefix}/out"


def test_with_no_server(cluster, s3):
    source, output = fill(cluster, s3)
    cluster.settings = {"model": cluster.settings["model"], "home": cluster.folder / "home"}
    assert "Would transcribe 4 files with" in cluster.run(
        "transcribe", source, "-o", output, "--dry-run"
    )
    assert "3 succeeded, 0 failed, 2 skipped" in cluster.run("transcribe", source, "-o", output)
    assert s3.names(output) == sorted(
        f"{name}.{kind}" for name in NAMES for kind in ("json", "txt")
    )
    transcript = json.loads(s3.get(f"{output}/{NAMES[0]}.json"))
    assert transcript["provenance"]["source"] == f"{source}/{NAMES[0]}"

    s3.delete(f"{output}/{NAMES[1]}.txt")
    printed = cluster.run("transcribe", source, "-o", output)
    assert ("3 succeeded (2 done already)" in printed, "Loading" in printed) == (True, False)
    cluster.run("transcribe", f"{source}/{NAMES[1]}", "-o", "local")
    assert (cluster.folder / "local/é.MP3.txt").read_bytes() == s3.get(f"{output}/{NAMES[1]}.txt")

    assert "NoSuchBucket" in cluster.run("transcribe", "s3://missing/", "-o", output, status=2)
    assert "no such object" in cluster.run(
        "transcribe", f"{source}/typo.mp3", "-o", output, status=2
    )
    assert "cannot write s3://missing" in cluster.run(
        "transcribe", source, "-o", "s3://missing/", status=2
    )


def test_through_a_server(cluster, s3):
    source, output = fill(cluster, s3)
    cluster.serve()
    both = "transcribe", source, f"{source}ner", "-o", output, "--server", cluster.url
    assert "could clash" in cluster.run(*both, status=2)
    for place in (output, "local"):
        printed = cluster.run("transcribe", source, "-o", place, "--server", cluster.url)
        assert "3 succeeded, 0 failed, 2 skipped" in printed
    for name in NAMES:
        assert (cluster.folder / f"local/{name}.txt").read_bytes() == s3.get(f"{output}/{name}.txt")

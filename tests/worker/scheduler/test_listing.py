import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill import locations
from speechmill.outputs.policy import Policy
from speechmill.places.places import Places
from speechmill.store.batches.control import Origin
from speechmill.store.batches.listings import Listing
from speechmill_worker.scheduler.listing.names import is_wanted
from speechmill_worker.scheduler.listing.origins import Entries
from speechmill_worker.scheduler.listing.sources import walk


@pytest.mark.parametrize("kind", ["folder", pytest.param("prefix", marks=pytest.mark.slow)])
def test_a_walk_goes_on_from_behind_any_name(request, monkeypatch, tmp_path, kind):
    names = ["a b/c", "a.mp3", "a/b/c", "a/b/d", "a/c", "a0", "é/z"]
    source = tmp_path.as_uri()
    if kind == "prefix":
        s3 = request.getfixturevalue("s3")
        source = s3.new_prefix()
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
    places = Places(0)
    for name in names:
        places.write(locations.join(source, name), "test", ["x"])
    order = [found.name for found in walk(places, source)]
    assert sorted(order) == names
    for place, name in enumerate(order, 1):
        assert [found.name for found in walk(places, source, after=name)] == order[place:]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.MP3", {"a.mp3", "2024/b.mp3", "2024/old/c.mp3"}),
        ("old", {"2024/old/c.mp3", "old/d.wav"}),
        ("/old/", {"old/d.wav"}),
        ("2024/*", {"2024/b.mp3", "2024/old/c.mp3"}),
        ("**/*.mp3", {"a.mp3", "2024/b.mp3", "2024/old/c.mp3"}),
        ("./2024/b.mp3", {"2024/b.mp3"}),
    ],
)
def test_patterns(pattern, expected):
    names = {"a.mp3", "2024/b.mp3", "2024/old/c.mp3", "old/d.wav"}
    assert {name for name in names if is_wanted(name, [pattern], [])} == expected
    assert {name for name in names if is_wanted(name, [], [pattern])} == names - expected


@given(
    st.lists(st.sampled_from(["..", ".", "/", "%2e", "%2F", "a", "?", "#", "\\", "é"]), min_size=1)
)
def test_no_row_of_a_manifest_writes_outside_the_output(tmp_path_factory, pieces):
    manifest = tmp_path_factory.getbasetemp() / "rows.txt"
    starts = "x/", "/", "s3://bucket/", "http://localhost/"
    manifest.write_text("".join(f"{start}{''.join(pieces)}\n" for start in starts))
    origin = Origin(None, manifest.as_uri(), "file:///out", ["json"], [[], []])
    listing = Listing(origin, "transcribe", "a/model", {}, Policy(), 0, is_command=False)
    for entry, _ in Entries(listing, Places(0), [], 10).after():
        assert locations.to_path(f"{entry.destination}.json").resolve().is_relative_to("/out")

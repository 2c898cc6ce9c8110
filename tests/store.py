"""Fill the job store for tests."""

from speechmill.recipe import Options, Recipe, digest
from speechmill.schemas import JobState
from speechmill.store.batches import Batches, Origin
from speechmill.store.commands import Commands
from speechmill.store.entries import Entry
from speechmill.store.jobs import Jobs
from speechmill.store.lanes import Lane, Lanes
from speechmill.store.listings import Listings
from speechmill.store.reader import Reader
from speechmill.store.singles import Singles
from speechmill.store.submission import Submission
from speechmill.store.tables import new_id
from speechmill.transcript import Coverage, Provenance, Segment, Transcript, Usage

RECIPE = Recipe(model="a/model", revision="1")


def entry(name, version="1", state=JobState.QUEUED, folder="file:///in", output="file:///out"):
    source, destination = f"{folder}/{name}", f"{output}/{name}"
    key = RECIPE.result_key(source, version)
    return Entry(
        source, digest(destination), state, version, 100, False, destination, result_key=key
    )


def list_batch(database, entries, key="command", formats=("json", "txt")):
    commands = Commands(database)
    listing = commands.begin_listing(key, RECIPE, "file:///out", formats)
    commands.add(listing, entries)
    commands.end_listing(listing)
    return listing.batch_id


def submission(model=RECIPE.model, priority=0, **more):
    return Submission(model, Options(), priority, [], **more)


def single(database, **more):
    return Singles(database).submit(new_id(), submission(**more), entry("single"))


def service_batch(database, size, **more):
    """With no size it is left unlisted."""
    origin = Origin("file:///in", None, None, ["json"], [[], []])
    batch_id = Batches(database).submit(submission(**more), origin)
    if size is not None:
        listings = Listings(database, 60, 3)
        listings.add(claim := listings.claim(), [entry(f"{n}") for n in range(size)], None)
        listings.finish(claim)
    return batch_id


def due(database, batch_id, limit):
    return [t.job_id for t in Lanes(database, RECIPE.model).due(Lane(batch_id, 0), limit)]


def claim_next(database, batch_id, worker="worker", lease_seconds=60):
    return Jobs(database).claim(due(database, batch_id, 1)[0], worker, lease_seconds)


def report(database, batch_id):
    return list(Reader(database).report(batch_id))


def states(database, batch_id):
    return {line.source.rpartition("/")[2]: line.state for line in report(database, batch_id)}


def transcript(*texts, start=0.0):
    segments = [
        Segment(start=start + i, end=start + i + 0.5, text=text, language="en", confidence=1)
        for i, text in enumerate(texts)
    ]
    return Transcript(
        text=" ".join(texts),
        language="en",
        duration=start + 10,
        segments=segments,
        coverage=Coverage(declared_seconds=None, transcribed_seconds=10, skipped=[]),
        warnings=[],
        usage=Usage(),
        provenance=Provenance(
            source="a",
            source_version="1",
            device="cpu",
            software="test",
            **RECIPE.model_dump(),
        ),
    )

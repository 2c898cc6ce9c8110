"""Fill the job store for tests."""

from speechmill.recipe import Recipe, digest
from speechmill.store.batches import Batches, Entry
from speechmill.store.jobs import Jobs
from speechmill.store.tables import JobState
from speechmill.transcript import Coverage, Provenance, Segment, Transcript, Usage

RECIPE = Recipe(model="a/model", revision="1")


def entry(name, version="1", state=JobState.QUEUED, output="file:///out", **more):
    source, destination = f"file:///in/{name}", f"{output}/{name}"
    key = RECIPE.result_key(source, version)
    return Entry(source, version, 100, destination, digest(destination), key, state, **more)


def list_batch(database, entries, key="command", formats=("json", "txt")):
    batches = Batches(database)
    listing = batches.begin_listing(key, RECIPE, formats)
    batches.add(listing, entries)
    batches.end_listing(listing)
    return listing.batch_id


def claim_next(database, batch_id, worker="worker", lease_seconds=60):
    jobs = Jobs(database)
    return jobs.claim(jobs.due(batch_id, 1)[0][0], worker, lease_seconds)


def states(database, batch_id):
    return {o.source.rpartition("/")[2]: o.state for o in Batches(database).outcomes(batch_id)}


def transcript(*texts, start=0.0):
    segments = [
        Segment(start=start + i, end=start + i + 0.5, text=text, language="en", confidence=1)
        for i, text in enumerate(texts)
    ]
    return Transcript(
        text=" ".join(texts),
        language="en",
        duration=10,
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

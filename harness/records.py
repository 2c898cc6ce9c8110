"""Fill the job store for tests."""

from dataclasses import replace

from speechmill.outputs.delivery import Delivery, made_of
from speechmill.schemas.responses import JobState
from speechmill.store.batches.commands import Commands
from speechmill.store.batches.control import Batches, Origin
from speechmill.store.batches.entries import Entry
from speechmill.store.batches.listings import Listings
from speechmill.store.batches.submission import Submission
from speechmill.store.job_control import JobControl
from speechmill.store.jobs.lanes import Lane, Lanes
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.reader import Reader
from speechmill.store.results.ledger import Ledger
from speechmill.store.results.results import Results, StoredResult, Success
from speechmill.store.tables import new_id
from speechmill.transcript.document import Coverage, Provenance, Segment, Transcript, Usage
from speechmill.transcript.doubt import doubt_of
from speechmill.transcript.options import Options, digest
from speechmill.transcript.result_options import ResultOptions

RESULT_OPTIONS = ResultOptions(model="a/model", revision="1")


def entry(name, version="1", state=JobState.QUEUED, folder="file:///in", output="file:///out"):
    source, destination = f"{folder}/{name}", f"{output}/{name}"
    return Entry(source, digest(destination), state, version, 100, False, destination)


def begin_listing(database, key="command", formats=("json", "txt")):
    origin = Origin(None, None, "file:///out", formats, [[], []])
    return Commands(database).begin_listing(
        key, Submission(RESULT_OPTIONS.model, Options(), 0, None), origin
    )


def list_batch(database, entries, key="command", formats=("json", "txt")):
    commands, listing = Commands(database), begin_listing(database, key, formats)
    commands.add(listing, entries)
    commands.end_listing(listing)
    return listing.batch_id


def submission(model=RESULT_OPTIONS.model, priority=0, **more):
    return Submission(model, Options(), priority, [], **more)


def single(database, **more):
    return JobControl(database).submit(new_id(), submission(**more), entry("single"))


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
    return [t.job_id for t in Lanes(database, RESULT_OPTIONS.model).due(Lane(batch_id, 0), limit)]


def claim_next(database, batch_id, worker="worker", lease_seconds=60):
    return bound(Jobs(database).claim(due(database, batch_id, 1)[0], worker, lease_seconds))


def bound(claim):
    """As after its source was hashed. Each version of each source has other content."""
    return claim and replace(claim, result_key=digest(claim.source, claim.source_version))


def succeed(database, claim, made=None, storage_key="key", seconds=10, warnings=(), doubt=None):
    made, results = made or transcript("text"), Results(database)
    facts = seconds, list(warnings), doubt, claim.result_key * 2
    result = results.record(claim, StoredResult(claim.result_key, storage_key, *facts))
    if claim.has_place:
        Ledger(database).take(claim)
    source = claim.source, claim.source_version, result.content_hash, ""
    doubt = doubt_of(made) if doubt is None else doubt
    delivery = Delivery(*source, result.result_key, made_of(made), doubt)
    results.succeed(claim, Success(result, made, delivery))
    return result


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
            **RESULT_OPTIONS.model_dump(),
        ),
    )

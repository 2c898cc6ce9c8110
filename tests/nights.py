"""A service in one thread: real store, lister and attempts. A file's text is its transcript."""

import json
import os
import time
from unittest.mock import patch

from sqlalchemy import update

from harness.records import transcript
from speechmill.errors import ErrorCode, JobError
from speechmill.places.storage import Storage
from speechmill.schemas.requests import BatchOptions
from speechmill.schemas.responses import ReportLine
from speechmill.schemas.schedules import ScheduleRequest
from speechmill.schemas.search import Filters
from speechmill.settings import Settings
from speechmill.store.batches.control import Batches
from speechmill.store.batches.counts import BatchCounts
from speechmill.store.batches.listings import Listings
from speechmill.store.batches.runs import Runs
from speechmill.store.batches.schedules import Schedules
from speechmill.store.corrections import Corrections
from speechmill.store.database import Database, database_url
from speechmill.store.forgetting import Forgetting, parse_source
from speechmill.store.jobs.lanes import Lane, Lanes
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.reader import Reader
from speechmill.store.search.hits import Search
from speechmill.store.tables import jobs, new_id
from speechmill.transcript.correction import Correction
from speechmill.transcript.document import Word
from speechmill.transcript.result_options import ResultOptions
from speechmill_api.access.admission import Admission
from speechmill_cli.run import arguments, batch
from speechmill_migrations.upgrade import upgrade
from speechmill_worker.catalog.served_model import ServedModel
from speechmill_worker.context import JobContext
from speechmill_worker.runtime.attempt import Attempts
from speechmill_worker.scheduler.listing.lister import Lister

SECRET = "whsec_" + "YWFh" * 11
MODELS = ["a/model", "b/model"]


class Nights:
    def __init__(self, database, folder, home="home"):
        self.database, self.folder = database, folder
        self.source, self.output = folder / "in", folder / "out"
        self.source.mkdir(exist_ok=True)
        self.settings = Settings(
            home=folder / home,
            allowed_roots=str(folder),
            webhook_hosts="127.0.0.1",
            webhook_secrets=SECRET,
        )
        self.storage = Storage.of(self.settings)
        self.schedules, self.reader = Schedules(database), Reader(database)
        self.runs = Runs(database, self.settings, MODELS[0])
        self.admission = Admission(self.settings, MODELS)
        self.default = MODELS[0]
        self.heard, self.meanwhile = [], {}
        self.faults = {"junk": ErrorCode.NOT_AUDIO}

    def put(self, name, text=None, age=3600):
        (path := self.source / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name if text is None else text)
        os.utime(path, (time.time() - age,) * 2)
        return path

    def definition(self, cron="0 2 * * *", batch=None, **fields):
        origin = {} if "manifest" in (batch or {}) else {"source": str(self.source)}
        batch = origin | {"output": str(self.output)} | (batch or {})
        return self.admission.schedule(ScheduleRequest(name="n", cron=cron, batch=batch, **fields))

    def schedule(self, *cron, **fields):
        self.id = self.schedules.create(self.definition(*cron, **fields), None, None)
        return self.id

    def change(self, *cron, **fields):
        self.schedules.change(self.id, lambda _: self.definition(*cron, **fields))

    def plain_batch(self, **batch):
        request = self.definition(batch=batch).request.batch
        submission = self.admission.submission(request, None)
        return self.finish(
            Batches(self.database).submit(submission, self.admission.origin(request))
        )

    def command(self, source=None, output=None, model=None, formats=("txt",), **flags):
        """The real command, but for its worker's threads. Returns its report, by file name."""
        settings = self.settings.model_copy(update={"model": model})
        options = BatchOptions(
            **{k: flags.pop(k) for k in BatchOptions.model_fields & flags.keys()}
        )
        sources = [] if "manifest" in flags else [str(source or self.source)]
        flags = dict.fromkeys(["manifest", "include", "exclude"]) | flags
        report = self.folder / "report.jsonl"
        given = sources, str(output or self.output), ["json", *formats], report
        call = arguments.call(settings, options, *given, **flags)

        def work(_call, _database, batch_id, *_model):
            assert self.step(batch_id)
            return 0

        with patch.object(batch, "_work", work):
            batch.run(call, self.database, TextModel(self, model or self.default), bool, bool)
        lines = map(json.loads, report.read_text().splitlines())
        lines = (ReportLine(job_id="", metadata={}, **line) for line in lines)
        return {line.source.rpartition("/")[2]: line for line in lines}

    def new_home(self):
        other = new_home(self.folder)
        other.heard = self.heard
        return other

    def bury(self):
        """As the next worker does with one that was killed."""
        Jobs(self.database).reap_worker("worker")

    def forget(self, *sources, outputs=False, remove=True):
        uris = [parse_source(str(source)) for source in sources]
        forgetting = Forgetting(self.database, self.storage, self.storage.places, uris)
        return forgetting.run(outputs=outputs, remove=remove)

    def correct(self, job_id, **change):
        """As the API does it; by default to the newest version."""
        key = self.reader.job(job_id).result_key
        stored = self.reader.stored(self.storage, key)
        correction = Correction(**{"version": stored[1].version} | change)
        return Corrections(self.database, self.storage).apply(key, *stored, correction, "me")

    def read(self, name):
        return (self.output / name).read_text().strip()

    def stored(self):
        """The text of each transcript in storage."""
        files = self.settings.home.glob("results/*/*.json")
        return sorted(json.loads(file.read_bytes())["text"] for file in files)

    def history(self):
        return self.reader.newest_batches(None, None, 1000, MODELS, self.id)[::-1]

    def list(self):
        listings = Listings(self.database, 60, 3)
        while claim := listings.claim():
            Lister(listings, self.database, self.storage, self.settings).run(claim)

    def begin(self):
        batch_id = self.runs.run_now(self.id)
        self.list()
        return batch_id

    def night(self):
        return self.finish(self.begin())

    def finish(self, batch_id):
        """Do its jobs, without the pauses between tries. Returns the batch."""
        self.list()
        while self.step(batch_id):
            pass
        BatchCounts(self.database).settle_due()
        return self.batch(batch_id)

    def batch(self, batch_id):
        return self.reader.batch(batch_id, MODELS)

    def step(self, batch_id):
        if lease := self.lease(batch_id):
            self.attempt(lease)
        return bool(lease)

    def lease(self, batch_id):
        with self.database.write() as connection:
            connection.execute(update(jobs).values(not_before=0))
        for ticket in Lanes(self.database, self.batch(batch_id).model).due(Lane(batch_id, 0), 1):
            if claim := Jobs(self.database).claim(ticket.job_id, "worker", 60):
                return JobContext(claim, lambda: 0)
        return None

    def attempt(self, lease):
        database = self.database
        attempts = Attempts(database, self.storage, Jobs(database))
        attempts.run(lease, TextModel(self, lease.claim.model))

    def jobs(self, batch):
        return {line.source.rpartition("/")[2]: line for line in self.reader.report(batch.id)}

    def hits(self, text, limit=20, **filters):
        return Search(self.database).find(text, Filters(**filters), limit).items

    def found(self, text, **filters):
        return [(hit.source.rpartition("/")[2], hit.text) for hit in self.hits(text, **filters)]


def new_home(folder):
    """With an empty database and storage."""
    (home := folder / f"home-{new_id()}").mkdir()
    upgrade(database := Database(database_url(Settings(home=home))))
    return Nights(database, folder, home.name)


class TextModel(ServedModel):
    times_words = True

    def __init__(self, nights, name):
        super().__init__(name, nights.settings)
        self.nights = nights

    def _load(self):
        raise AssertionError("there is nothing to load")

    def result_options(self, options, _places):
        return ResultOptions(model=self.name, revision="1", options=options.of_reading())

    def run(self, lease, result_options, file):
        text = file.read().decode()
        self.nights.heard.append(text)
        self.nights.meanwhile.get(text, lambda: None)()
        if code := self.nights.faults.get(text):
            raise JobError(code, "as ordered")
        made = transcript(*(text if self.name == MODELS[0] else text.upper()).split("|"))
        made.provenance.model, made.provenance.options = self.name, result_options.options
        for segment in made.segments:
            segment.confidence = 0.4 if "mumble" in text else 1
            times = {"start": segment.start, "end": segment.end}
            segment.words = [Word(word=segment.text, probability=1, **times)]
        return made


def told(batch):
    """The counts of a summary that are not zero."""
    summary = batch.summary.model_dump(include={"succeeded", "failed", "reused", "unfinished"})
    return {name: n for name, n in (summary | dict(batch.summary.skipped_because)).items() if n}

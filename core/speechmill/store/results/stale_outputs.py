"""Bring outputs up to the newest version of their transcript, by the same rules as a job."""

import logging
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, func, select, update

from speechmill import locations
from speechmill.errors import JobError
from speechmill.logs import log
from speechmill.outputs.delivery import Delivery, made_of
from speechmill.outputs.files import Outputs
from speechmill.outputs.rendering import Rendering
from speechmill.places.storage import Storage
from speechmill.schemas.responses import OUTPUT_KEPT
from speechmill.store.database import Database
from speechmill.store.results.ledger import DELIVERY, IS_TAKEN, delivery_of
from speechmill.store.results.results import Results
from speechmill.store.tables import batches, jobs, ledger, new_id, results

_HOLD_SECONDS = 60  # for which a place is this writer's, and so also the pause after a fault
_MAX_PLACES = 20


class StaleOutputs:
    """The API tries at once. The workers, which made the outputs, do whatever it has left."""

    def __init__(self, database: Database, storage: Storage, *, is_worker: bool) -> None:
        self._database, self._storage, self._is_worker = database, storage, is_worker
        self._results = Results(database)

    def refresh(self, result_key: str | None = None) -> None:
        """Those of this result, or any."""
        query = select(ledger.c.destination_key).where(*self._is_due()).limit(_MAX_PLACES)
        query = query.where(ledger.c.result_key == result_key) if result_key else query
        with self._database.read() as connection:
            places = connection.scalars(query).all()
        for place in places:
            try:
                while self._refresh(place):
                    pass
            except JobError as error:
                log("outputs_not_refreshed", logging.WARNING, error=error.message)

    def _is_due(self) -> list[ColumnElement[bool]]:
        is_free = func.coalesce(ledger.c.held_until, 0) < self._database.now
        return [ledger.c.is_stale.is_not(None), is_free, ~IS_TAKEN]

    def _refresh(self, place: str) -> bool:
        """Returns whether a newer version has come meanwhile."""
        here, writer = ledger.c.destination_key == place, new_id()
        held = {"job_id": writer, "held_until": self._database.now + _HOLD_SECONDS}
        take = update(ledger).where(here, *self._is_due()).values(held)
        with self._database.write() as connection:
            row = connection.execute(take.returning(*DELIVERY, ledger.c.destination)).first()
        if not (row and (recorded := delivery_of(row))):
            return False
        ours = update(ledger).where(here, ledger.c.job_id == writer)
        result = self._results.get(recorded.result_key)
        written = result and self._write(
            place, row.destination, recorded, result.storage_key, writer
        )
        newest = select(results.c.storage_key).where(results.c.result_key == recorded.result_key)
        with self._database.write() as connection:
            key = connection.scalar(newest.with_for_update(read=True))
            is_outdated = bool(result and key and key != result.storage_key)
            is_left = is_outdated or not (written or self._is_worker)
            done: dict[str, Any] = {"job_id": None, "held_until": None, "is_stale": is_left or None}
            if written:
                done |= {name: getattr(written, name) for name in ("made", "files", "kept")}
                done["drafts"] = [] if is_outdated else None
            connection.execute(ours.values(done))
        if written:
            self._tell_jobs(place, written)
        return is_outdated

    def _write(
        self, place: str, destination: str | None, recorded: Delivery, key: str, writer: str
    ) -> Delivery | None:
        """None if this process sees none of the files. The next run then looks after them."""
        roots = select(batches.c.roots, jobs.c.roots).select_from(jobs.outerjoin(batches))
        roots = roots.where(
            jobs.c.result_key == recorded.result_key, jobs.c.destination_key == place
        )
        with self._database.read() as connection:
            allowed = connection.execute(roots.order_by(jobs.c.id.desc()).limit(1)).first()
        if not (destination and allowed):
            return None
        places = self._storage.places.within(allowed[1] if allowed[0] is None else allowed[0])
        outputs = Outputs(places, destination)
        held = outputs.delivery(recorded, self._results.unrecorded(self._storage, recorded))
        if not (held and any(map(outputs.is_there, held.files))):
            return None
        if held.content_hash != recorded.content_hash:  # another home has written there since
            return None
        transcript = self._storage.load(key).shown(
            words=held.extras.words,
            source=locations.display(recorded.source),
            source_version=recorded.source_version,
            content_hash=recorded.content_hash,
        )
        wanted, drafts = replace(recorded, made={**recorded.made, **made_of(transcript)}), []

        def on_draft(sha256: str) -> None:
            drafts.append(sha256)
            noted = update(ledger).where(ledger.c.destination_key == place)
            with self._database.write_once() as connection:
                connection.execute(noted.values(drafts=[*(recorded.drafts or ()), *drafts]))

        return outputs.write(
            wanted,
            Rendering(transcript),
            (),
            held,
            is_same=False,
            overwrite=False,
            writer=writer,
            on_draft=on_draft,
        )

    def _tell_jobs(self, place: str, written: Delivery) -> None:
        theirs = jobs.c.result_key == written.result_key, jobs.c.destination_key == place
        with self._database.write() as connection:
            query = select(jobs.c.id, jobs.c.warnings).where(*theirs, jobs.c.doubt.is_not(None))
            for job in connection.execute(query).all():
                codes = [code for code in job.warnings or () if code != OUTPUT_KEPT]
                codes += [OUTPUT_KEPT] * bool(written.kept)
                told = {"warnings": codes, "kept": written.kept or None}
                connection.execute(update(jobs).where(jobs.c.id == job.id).values(told))

"""One attempt at one job: ask the ledger, get the result, write the outputs, and commit."""

import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.logs import log
from speechmill.outputs.delivery import Delivery, Extras, Recording, made_of
from speechmill.outputs.rendering import Rendering
from speechmill.places.base import size_in
from speechmill.places.places import Places
from speechmill.places.storage import Storage
from speechmill.schemas.responses import JobState
from speechmill.store.database import OUTAGES, Database
from speechmill.store.jobs.transitions import Claim, Jobs, LeaseLostError
from speechmill.store.results import sources
from speechmill.store.results.ledger import Ledger
from speechmill.store.results.results import Results, Success
from speechmill.store.results.trash import Trash
from speechmill.transcript.document import Transcript
from speechmill.transcript.doubt import doubt_of
from speechmill_models.errors import EngineClosedError, RequestError
from speechmill_worker.catalog.served_model import ResultMaker
from speechmill_worker.context import JobContext
from speechmill_worker.runtime.destination import Destination
from speechmill_worker.runtime.result_finder import ResultFinder
from speechmill_worker.runtime.source import Source


class Attempts:
    def __init__(
        self, database: Database, storage: Storage, jobs: Jobs, max_seconds: float = math.inf
    ) -> None:
        self._max_seconds = max_seconds
        self._database, self._storage, self._jobs = database, storage, jobs
        self._ledger, self._results = Ledger(database), Results(database)
        self._finder = ResultFinder(database, storage, self._results)
        self._trash = Trash(database, storage)

    def run(self, job: JobContext, model: ResultMaker) -> Transcript | JobError | None:
        """None if the job was handed back or taken away. Raises if the database is out of reach."""
        facts = {"job_id": job.claim.job_id, "attempt": job.claim.attempt}
        log("job_started", batch_id=job.claim.batch_id, **facts)
        try:
            try:
                transcript = self._work(job, model)
                log("job_succeeded", audio_seconds=transcript.duration, **facts)
                return transcript
            except (LeaseLostError, *OUTAGES):
                raise
            except EngineClosedError:  # the worker is on its way out, and settles its jobs itself
                job.wait_until_revoked()
                raise LeaseLostError from None
            except Exception as failure:
                error = _as_job_error(failure, job.claim)
                state = self._jobs.fail(job.claim, error)
                log("attempt_failed", state=state, code=error.code, error=error.message, **facts)
                return None if state == JobState.SKIPPED else error
        except LeaseLostError:
            log("job_left", **facts)
            return None

    def _work(self, job: JobContext, model: ResultMaker) -> Transcript:
        first, places = job.claim, self._storage.places.within(job.claim.roots)
        place = Destination(job, places, self._ledger, self._jobs)
        recorded = place.recorded
        place.look(self._results.unrecorded(self._storage, recorded) if place.outputs else None)

        with Source(job, self._storage, places, self._max_seconds) as source:
            recording = source.identify(self._known_hash(first, place.held))
            if first.is_probe:
                self._storage.check(first.job_id)
                self._jobs.end_outage(first)
            is_here = place.holds(recording)
            moved = self._moved(job.claim, recording, places)
            earlier = place.held if is_here else self._left_behind(first, recording, moved)
            found, extras, is_met = None, Extras.of(first.options.model_dump()), False
            self._keep_redacted(job, recording, earlier or place.held)
            if earlier:
                requirement = model.requirement(first.options, first.policy, first.asked_at, places)
                if is_met := requirement.is_met_by(earlier):
                    is_new = bool(extras.speakers) and extras.speakers != earlier.extras.speakers
                    words = extras.words or is_new
                    found = self._finder.standing(
                        job, recording, earlier, place.outputs, words=words
                    )
                    extras = requirement.extras(earlier) if found else extras
            standing = earlier if found else None
            job.replaced_key = place.recorded.result_key if place.recorded else ""
            found = found or self._finder.made(job, model, recording, source, places)
            source.check()
            read = self._finder.redacted(job, model, recording, source, found)
            labelled = self._finder.with_speakers(job, model, source, *read, extras.speakers)
        result, transcript = self._finder.stored(job, recording, labelled)

        transcript = transcript.shown(
            words=extras.words,
            source=locations.display(recording.source),
            source_version=recording.source_version,
            content_hash=recording.content_hash,
        )
        # A provenance names a model's own folder, and a job may name a link to that.
        asked_model = standing.made.get("asked_model") if standing else first.model
        delivery = Delivery(
            *recording,
            result_key=result.result_key,
            made=made_of(transcript) | {"asked_model": asked_model},
            doubt=doubt_of(transcript) if result.doubt is None else result.doubt,
            is_redone=standing.is_redone if standing else first.policy.is_redo,
            asked_at=standing.asked_at if standing else first.asked_at,
        )
        if not delivery.is_redone:  # no older run may undo what this one has found to be right
            delivery = replace(delivery, asked_at=max(delivery.asked_at, first.asked_at))
        place.settle_name(recording, delivery, is_here=is_here)
        held, is_lost = place.held, is_here and is_met and not standing
        is_same = bool(held and ((standing and is_here) or held.result_key == result.result_key))
        if held and held.is_corrected and not (standing or first.policy.overwrite):
            # Its source holds other bytes now, or its result is lost. It is a person's work still.
            place.disown(with_json=True)
        elif (
            held
            and is_lost
            and (held.extras.needs_words or not extras.needs_words)
            and not held.is_read_like(delivery)
        ):
            place.disown()  # text that was made in another way must not replace what stands
        if place.outputs:
            rendering = Rendering.stored(self._storage, result.storage_key, transcript)
            delivery = place.write(delivery, rendering, is_same=is_same)
        # An earlier attempt may have done the model's work, and ended before the outputs.
        is_reused = not (found.content_key or labelled.content_key or first.audio_seconds)
        replaced = [each.result_key for each in (earlier, recorded) if each and not standing]
        is_afresh = first.policy.starts_afresh
        is_corrected = result.is_corrected or (recorded and recorded.is_corrected)
        success = Success(
            result,
            transcript,
            delivery,
            is_reused,
            moved,
            given_up=replaced if is_afresh else [],
            knows_corrections=is_afresh or bool(is_corrected),
            earlier_key=first.result_key,
            is_outdated=partial(_has_changed, recording, places),
        )
        self._trash.destroy_or_leave(self._results.succeed(job.claim, success))
        return transcript

    def _keep_redacted(self, job: JobContext, recording: Recording, held: Delivery | None) -> None:
        """A run that forgets to ask for it must not bring a recording's numbers back."""
        claim = job.claim
        if claim.kind == "transcribe" and not claim.policy.starts_afresh:
            kinds = self._results.redacted_kinds(recording.content_hash, claim.owner)
            if kinds := kinds.union(claim.options.redact, held.extras.redact if held else ()):
                job.bind(options=claim.options.model_copy(update={"redact": sorted(kinds)}))

    def _known_hash(self, claim: Claim, held: Delivery | None) -> str | None:
        if held and (held.source, held.source_version) == (claim.source, claim.source_version):
            return held.content_hash
        version = claim.source_version
        return sources.known_hash(self._database, claim.source, version) if version else None

    def _moved(self, claim: Claim, recording: Recording, places: Places) -> list[sources.Copy]:
        if not (locations.is_local(claim.source) or locations.is_s3(claim.source)):
            return []
        copies = sources.copies(self._database, claim, recording.content_hash)
        return [copy for copy in copies if _has_left(copy, places)]

    def _left_behind(
        self, claim: Claim, recording: Recording, moved: list[sources.Copy]
    ) -> Delivery | None:
        """What a renamed file had in the same output folder, under its old name."""
        folder = locations.as_folder(claim.output or "")
        keys = [
            c.destination_key
            for c in moved
            if claim.output and (c.destination or "").startswith(folder)
        ]
        found = self._ledger.find(keys).values() if keys else ()
        same = (each for each in found if each.content_hash == recording.content_hash)
        return max(same, key=lambda each: each.asked_at, default=None)


def _has_left(copy: sources.Copy, places: Places) -> bool:
    """Whether its path is gone, or has been given to a file of another size."""
    with suppress(JobError):
        if version := places.version(copy.source):
            return size_in(version) != size_in(copy.source_version)
    return places.is_gone(copy.source)


def _has_changed(recording: Recording, places: Places) -> bool:
    """An object is read from a copy, so nothing has noticed if it was replaced meanwhile."""
    with suppress(JobError):
        return places.version(recording.source) != recording.source_version
    return True


def _as_job_error(error: Exception, claim: Claim) -> JobError:
    if isinstance(error, JobError):
        return error
    if isinstance(error, RequestError):
        return JobError(ErrorCode.INVALID_OPTIONS, str(error))
    log("job_crashed", logging.ERROR, error, job_id=claim.job_id, attempt=claim.attempt)
    return JobError(ErrorCode.INTERNAL, f"{type(error).__name__}: {error}")

"""Get a job's result: from storage, from the outputs that are already there, or from the model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from speechmill.formats.table import AUDIO_FORMATS
from speechmill.outputs.delivery import Delivery, Recording
from speechmill.outputs.files import Outputs
from speechmill.places.places import Places
from speechmill.places.storage import Storage, samples_key, transcript_key
from speechmill.store.database import Database
from speechmill.store.errors import ConflictError
from speechmill.store.jobs.transitions import LeaseLostError
from speechmill.store.results.duplicates import Duplicates
from speechmill.store.results.redacting import Redacting, redacted_key
from speechmill.store.results.results import Results, StoredResult
from speechmill.store.results.trash import Trash
from speechmill.store.results.versions import MACHINE, Versions
from speechmill.transcript.document import Transcript
from speechmill.transcript.doubt import doubt_of
from speechmill.transcript.options import SPEAKER_OPTIONS, Options, digest, speaker_options
from speechmill.transcript.redaction.redactor import check_redactable, redacted
from speechmill.transcript.segments import spoken_by, with_segments, with_speakers_of
from speechmill.transcript.speech import Speech
from speechmill_worker.catalog.served_model import ResultMaker
from speechmill_worker.context import JobContext
from speechmill_worker.runtime.source import Source

_NO_SPEAKERS = {name: Options.model_fields[name].default for name in SPEAKER_OPTIONS}


class FoundResult(NamedTuple):
    transcript: Transcript
    result: StoredResult | None = None  # None until it is stored
    content_key: str | None = None  # only if the model has just made it


class ResultFinder:
    def __init__(self, database: Database, storage: Storage, results: Results) -> None:
        self._duplicates, self._storage, self._results = Duplicates(database), storage, results
        self._trash, self._versions = Trash(database, storage), Versions(database, storage)
        self._redacting = Redacting(database, storage)

    def standing(
        self,
        job: JobContext,
        recording: Recording,
        delivery: Delivery,
        outputs: Outputs | None,
        *,
        words: bool,
    ) -> FoundResult | None:
        """The result of an earlier delivery. None if it cannot give all that the job is to."""
        found, claim = self._find(job, delivery.result_key), job.claim
        result = found.result if found else None
        if not (result and result.content_hash in (None, recording.content_hash)):
            found, result = self._of_outputs(job, delivery, outputs) if outputs else None, None
        # What was read from an edited JSON must not be written back as speechmill's own.
        is_vouched = (result and result.content_key) or delivery.files.get("json")
        if outputs and not is_vouched and (claim.policy.overwrite or not outputs.is_there("json")):
            return None
        has_words = found and found.transcript.provenance.options.words
        return (
            found if has_words or not words or delivery.is_redone or delivery.is_corrected else None
        )

    def made(
        self,
        job: JobContext,
        model: ResultMaker,
        recording: Recording,
        source: Source,
        places: Places,
    ) -> FoundResult:
        """Waits while another job makes the same. If that hangs, its lease ends the wait."""
        claim = job.claim
        asked = model.result_options(claim.options, places)
        result_options = asked.with_words() if model.times_words else asked  # they cost nothing
        # Text that is stored whole serves too: it is redacted afterwards.
        whole = [
            claim.own(each.content_key(recording.content_hash)) for each in (result_options, asked)
        ]
        alike = [*(redacted_key(each, claim.options.redact) for each in whole), *whole]
        key = content_key = alike[0]
        if claim.policy.is_redo:
            key, alike = digest(key, claim.asked_at), []
        job.bind(result_key=key)
        for _ in job.turns():
            turn = self._duplicates.turn(job.claim, alike)
            stored = turn.result_key
            if stored and (
                found := self._find(job, self._results.corrected_from(stored) or stored)
            ):
                return found
            if not (turn.result_key or turn.must_wait):
                break
        if not turn.is_reserved:
            self._results.bind(job.claim)
        transcript = model.run(job, result_options, source.file())
        return FoundResult(transcript, content_key=content_key)

    def redacted(
        self,
        job: JobContext,
        model: ResultMaker,
        recording: Recording,
        source: Source,
        found: FoundResult,
    ) -> tuple[StoredResult, Transcript]:
        """It leaves no unredacted text of the recording in the store, whichever job made that."""
        result, transcript = self.stored(job, recording, found)
        if not (kinds := job.claim.options.redact):
            return result, transcript
        check_redactable(transcript)
        if job.claim.policy.is_remote and not set(kinds) <= set(result.redact or ()):
            asked = model.result_options(job.claim.options, self._storage.places)
            model.run(job, asked, source.file())  # so that the server redacts its copy
        key = self._redacting.run(job.claim, recording.content_hash, kinds)
        if key == result.result_key and set(kinds) <= set(transcript.provenance.options.redact):
            return result, transcript
        found = self._stands(job, key)
        if not set(kinds) <= set(found.transcript.provenance.options.redact):
            raise LeaseLostError(job.claim.job_id)
        return self.stored(job, recording, found)

    def with_speakers(
        self,
        job: JobContext,
        model: ResultMaker,
        source: Source,
        result: StoredResult,
        transcript: Transcript,
        wanted: Mapping[str, Any],
    ) -> FoundResult:
        """The result with the speakers that these options ask for, made from the model's own."""
        if (
            not result.is_corrected
            and _speakers_of(transcript) != wanted
            and (base := self._find(job, result.base_key or ""))
        ):
            transcript, result = base.transcript, base.result or result
            job.bind(result_key=result.result_key)
        is_settled = not wanted or (_speakers_of(transcript) and not job.claim.policy.overwrite)
        if _speakers_of(transcript) == wanted or (result.is_corrected and is_settled):
            return FoundResult(transcript, result)
        key = digest(result.result_key, wanted)
        if not result.is_corrected and (found := self._find(job, key)):
            return found
        self._results.bind(job.claim)
        before, made = transcript, transcript.provenance
        options = made.options.model_copy(update=_NO_SPEAKERS | dict(wanted))
        transcript = with_segments(
            transcript, [spoken_by(s, None) for s in transcript.segments], {}
        )
        if wanted:
            transcript = model.label(job, transcript, options, source.file())
            source.check()
        if not _speakers_of(before):  # a person may have given some lines theirs
            transcript = with_speakers_of(transcript, before)
        transcript.provenance = made.model_copy(update={"options": options})
        if result.is_corrected:  # which has one history, whatever is added to it
            try:
                self._versions.add(
                    result.result_key, result.storage_key, before, transcript, MACHINE
                )
            except ConflictError:
                raise LeaseLostError(job.claim.job_id) from None
            return self._stands(job, result.result_key)
        job.bind(result_key=key)
        derived = replace(
            result,
            result_key=key,
            storage_key=self._trash.save(transcript),
            warnings=sorted({warning.code for warning in transcript.warnings}),
            doubt=doubt_of(transcript),
            content_key=result.content_key and key,
            base_key=result.result_key,
            first_key=None,
        )
        return FoundResult(transcript, self._results.record_derived(job.claim, derived), key)

    def stored(
        self, job: JobContext, recording: Recording, found: FoundResult
    ) -> tuple[StoredResult, Transcript]:
        transcript, result, content_key = found
        if result:
            job.bind(result_key=result.result_key)
            return result, transcript
        claim, content_hash = job.claim, recording.content_hash
        transcript = redacted(transcript, claim.options.redact)
        key = transcript_key(claim.job_id, claim.attempt, claim.kind)
        # It names no source, since it may outlive this one for the sake of a copy.
        nameless = transcript.shown(
            words=True, source="", source_version="", content_hash=content_hash
        )
        self._storage.save(key, nameless)
        codes = sorted({warning.code for warning in transcript.warnings})
        facts = transcript.duration, codes, doubt_of(transcript), content_hash, content_key
        try:
            made = StoredResult(
                claim.result_key,
                key,
                *facts,
                is_corrected=transcript.version > 1 or None,
                redact=list(transcript.provenance.options.redact) or None,
                owner=claim.owner,
            )
            result = self._results.record(claim, made)
        except LeaseLostError:
            self._storage.delete(key)
            raise
        if result.storage_key == key:
            return result, transcript
        self._storage.delete(key)
        return result, self._storage.load(result.storage_key)

    def _stands(self, job: JobContext, result_key: str) -> FoundResult:
        """If it is gone, the next attempt begins again."""
        if not (found := self._find(job, result_key)):
            raise LeaseLostError(job.claim.job_id)
        return found

    def _find(self, job: JobContext, result_key: str) -> FoundResult | None:
        while result_key and (result := self._results.get(result_key)):
            if transcript := self._versions.newest(result_key, result.storage_key):
                return FoundResult(transcript, result)
            self._results.drop_lost(job.claim, result)  # unless a newer version took its place
        return None

    def _of_outputs(
        self, job: JobContext, delivery: Delivery, outputs: Outputs
    ) -> FoundResult | None:
        """It gets no content key: it may have been edited, so it must not pass for the model's."""
        if not (described := outputs.described_as(delivery)):
            return None
        claim, transcript = job.claim, described.transcript
        if isinstance(transcript, Speech):
            if samples := outputs.samples(delivery, transcript):
                key = transcript_key(claim.job_id, claim.attempt, claim.kind)
                self._storage.write(samples_key(key), job.watched(samples))
            elif not all(
                outputs.is_own(name, delivery) if claim.policy.overwrite else outputs.is_there(name)
                for name in claim.policy.files(AUDIO_FORMATS.keys() & claim.formats)
            ):
                return None
        job.bind(
            result_key=digest(
                claim.destination_key, transcript.model_dump_json(), *claim.options.redact
            )
        )
        self._results.bind(job.claim)
        return FoundResult(transcript)


def _speakers_of(transcript: Transcript) -> dict[str, Any]:
    return speaker_options(transcript.provenance.options.model_dump())

"""The place for one attempt's outputs: take it, see what it holds, and write there."""

from dataclasses import replace

from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.delivery import Delivery, Recording
from speechmill.outputs.files import Outputs
from speechmill.outputs.lookup import find_place
from speechmill.outputs.rendering import Rendering
from speechmill.places.places import Places
from speechmill.store.jobs.transitions import Jobs
from speechmill.store.results.ledger import Ledger
from speechmill_worker.context import JobContext


class Destination:
    """`recorded` is what the ledger says of it, and `held` what is really there."""

    def __init__(self, job: JobContext, places: Places, ledger: Ledger, jobs: Jobs) -> None:
        """Waits while another job has it. If that hangs, its lease ends the wait."""
        self._job, self._places, self._ledger, self._jobs = job, places, ledger, jobs
        claim = job.claim
        self.recorded: Delivery | None = None
        for _ in job.turns() if claim.has_place else ():
            is_taken, self.recorded = ledger.take(claim)
            if is_taken:
                break
        self.held, self._place = self.recorded, claim.destination
        if self._place and claim.policy.name and self.recorded:
            self._place = self.recorded.place(self._place)
        elif self._place and claim.policy.name:
            self._place = find_place(places, self._place, claim.source, claim.options)
        self.outputs = self._outputs_at(self._place) if self._place else None
        self._left: tuple[Outputs, Delivery | None] | None = None

    def look(self, stored: Rendering | None) -> None:
        """`stored` is the recorded result, if its files' hashes were not recorded."""
        if self.outputs:
            self.held = self.outputs.delivery(self.recorded, stored)

    def holds(self, recording: Recording) -> bool:
        """Raises if it has another recording's outputs, which may not be replaced."""
        if self.outputs and self.held:
            self.held = self.outputs.with_hash(self.held, recording)
        return self._holds(recording, overwrite=self._job.claim.policy.overwrite)

    def settle_name(self, recording: Recording, delivery: Delivery, *, is_here: bool) -> None:
        """A template may give two sources one name. The first to come keeps it."""
        claim = self._job.claim
        if not (claim.destination and claim.policy.name):
            return
        place, recorded = delivery.place(claim.destination), self.recorded
        if place != self._place:  # it has another language now
            self._left = (self.outputs, self.held) if self.outputs and is_here else None
            recorded = None
        next(None for _ in self._job.turns() if self._ledger.lock(claim, place))
        self._place, self.outputs = place, self._outputs_at(place)
        if recording.source in map(self.outputs.uri, claim.formats):
            raise JobError(ErrorCode.OUTPUT_CONFLICT, "an output would have the source's own name")
        self.held = held = self.outputs.delivery(recorded, None)
        # With `overwrite` too, one run's files do not replace each other's outputs.
        is_rival = held and claim.policy.overwrite and held.source != claim.source
        is_rival = held and is_rival and self._jobs.is_in_batch(claim, held.source)
        self._holds(recording, overwrite=claim.policy.overwrite and not is_rival)

    def disown(self, *, with_json: bool = False) -> None:
        """What is here is no longer taken for speechmill's own, and so it is kept."""
        if self.held:
            self.held = replace(self.held, files=dict.fromkeys(self.held.files))
            if with_json:
                self.held.drafts, self.outputs = None, self.outputs and self.outputs.as_foreign()

    def write(self, delivery: Delivery, rendering: Rendering, *, is_same: bool) -> Delivery:
        claim, recorded = self._job.claim, self.recorded
        if not self.outputs:
            return delivery
        drafts = list(recorded.drafts or ()) if recorded else []

        def on_draft(sha256: str) -> None:
            if recorded:  # without one, the next run looks at this place anyway
                drafts.append(sha256)
                self._ledger.note_drafts(claim, drafts)

        is_own = not claim.owner or bool(recorded and recorded.files.get("json"))
        self.outputs.delete_drafts(f"{claim.job_id}-{killed}" for killed in range(1, claim.attempt))
        written = self.outputs.write(
            delivery,
            rendering,
            claim.policy.files(claim.formats),
            self.held,
            is_same=is_same,
            overwrite=claim.policy.overwrite and is_own,
            writer=f"{claim.job_id}-{claim.attempt}",
            on_draft=on_draft,
        )
        if self._left:
            self._left[0].delete_own(self._left[1])
        return written

    def _holds(self, recording: Recording, *, overwrite: bool) -> bool:
        held, is_gone = self.held, self._places.is_gone
        return bool(held and held.holds(recording, self._place or "", is_gone, overwrite=overwrite))

    def _outputs_at(self, place: str) -> Outputs:
        outputs = Outputs(self._places, place, self._job.note_progress)
        return (
            outputs.as_foreign() if self._job.claim.owner else outputs
        )  # the JSON may be anyone's

"""Feeds one model's queue from SQL: by priority, then equally among lanes.

It sends only what threads are free to take, so a job is chosen at the last moment and Redis stays
all but empty. Workers keep some threads spare, in which a newcomer starts at once. Long jobs that
go on holding more than their lane's share are then handed back, and resume later.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from speechmill.queue.broker import Broker
from speechmill.store.jobs.lanes import Lane, Lanes, Running
from speechmill.store.jobs.transitions import Jobs, Ticket

_RESEND_SECONDS = 3.0
_GRACE_SECONDS = 2.0  # a job this young may be about to end by itself


def spare_threads(threads: int) -> int:
    return max(4, threads // 3)


@dataclass(frozen=True)
class Capacity:
    worker_ids: frozenset[str]
    threads: int
    spare: int


class Dispatcher:
    def __init__(self, lanes: Lanes, jobs: Jobs, broker: Broker, queue: str) -> None:
        self._lanes = lanes
        self._jobs = jobs
        self._broker = broker
        self._queue = queue
        self._sent: dict[Ticket, tuple[Lane, float]] = {}  # and not yet claimed
        self._served_at: dict[Lane, float] = {}
        self._under_way: set[str] = set()
        self._ahead = 0

    def feed(self, now: float, capacity: Capacity) -> None:
        depth = self._broker.depth(self._queue)
        waiting = self._lanes.still_queued(self._sent)
        # A job that was sent long ago may only be waiting its turn. It is taken for lost when
        # the queue is empty too, so absent workers cannot make the queue grow.
        self._sent = {
            ticket: (lane, sent_at)
            for ticket, (lane, sent_at) in self._sent.items()
            if ticket in waiting and (depth > 0 or now - sent_at < _RESEND_SECONDS)
        }
        running = self._lanes.running(capacity.worker_ids)
        self._look_ahead(running, capacity)
        threads = capacity.threads + self._ahead
        if depth and not self._ahead and len(running) + depth > threads + capacity.spare:
            # Jobs that were sent ahead have turned out long, and an urgent one would wait for them.
            self._broker.purge(self._queue)
            self._under_way -= {ticket.job_id for ticket in self._sent}
            self._sent, depth = {}, 0
        shares, due = self._shares(threads, running)

        busy = Counter(job.lane for job in running)
        taken = busy + Counter(lane for lane, _ in self._sent.values())
        room = threads + capacity.spare - len(running) - max(depth, len(self._sent))
        for lane, share in shares.items():
            unsent = [ticket for ticket in due[lane] if ticket not in self._sent]
            for ticket in unsent[: max(0, min(room, share - taken[lane]))]:
                self._broker.send(self._queue, ticket.job_id)
                self._sent[ticket], self._served_at[lane] = (lane, now), now
                self._under_way.add(ticket.job_id)
                room -= 1

        wanted = sum(max(busy[lane], shares.get(lane, 0)) for lane in {*busy, *shares})
        self._hand_back(running, shares, wanted - threads - capacity.spare // 2)

    def _look_ahead(self, running: list[Running], capacity: Capacity) -> None:
        """Jobs that end faster than the dispatcher turns need a few waiting in the queue."""
        current = {job.ticket.job_id for job in running} | {t.job_id for t in self._sent}
        num_ended = len(self._under_way - current)
        self._under_way = current
        self._ahead = min(max(2 * (num_ended - 1), self._ahead // 2), 8 * capacity.threads)

    def _shares(
        self, threads: int, running: list[Running]
    ) -> tuple[dict[Lane, int], dict[Lane, list[Ticket]]]:
        busy = Counter(job.lane for job in running)
        lanes = self._lanes.active()
        self._served_at = {lane: self._served_at.get(lane, 0) for lane in lanes}
        # With more lanes than threads, they take turns as jobs end.
        lanes.sort(key=lambda lane: (-lane.priority, -busy[lane], self._served_at[lane]))
        shares: dict[Lane, int] = {}
        due: dict[Lane, list[Ticket]] = {}
        for _, equals in groupby(lanes, lambda lane: lane.priority):
            demands: dict[Lane, int] = {}
            for lane in equals:
                if len(demands) == threads:
                    break
                due[lane] = self._lanes.due(lane, threads)
                if demand := busy[lane] + len(due[lane]):
                    demands[lane] = demand
            shares |= zip(demands, share_out(threads, list(demands.values())), strict=True)
            threads -= sum(shares[lane] for lane in demands)
        return shares, due

    def _hand_back(self, running: list[Running], shares: dict[Lane, int], count: int) -> None:
        by_lane = defaultdict(list)
        # Resuming decodes a file again up to where it was, so those least far on go first.
        for job in sorted(running, key=lambda job: -job.audio_seconds):
            by_lane[job.lane].append(job)
        extra = [job for lane, jobs in by_lane.items() for job in jobs[shares.get(lane, 0) :]]
        extra.sort(key=lambda job: (job.lane.priority, job.audio_seconds))
        old = [job.ticket for job in extra if job.age_seconds > _GRACE_SECONDS]
        if count > 0 and old:
            self._jobs.release(old[:count])
            self._under_way -= {ticket.job_id for ticket in old[:count]}  # they have not ended


def share_out(threads: int, demands: Sequence[int]) -> list[int]:
    """Equal shares, with what one lane cannot use left to the others. Earlier lanes win ties."""
    shares = [0] * len(demands)
    while threads and (hungry := [i for i, share in enumerate(shares) if share < demands[i]]):
        portion = max(1, threads // len(hungry))
        for index in hungry:
            given = min(portion, demands[index] - shares[index], threads)
            shares[index] += given
            threads -= given
    return shares

"""Celery's threads-pool worker, run on a thread of this process."""

import threading
from collections.abc import Callable
from typing import Any

from celery.worker import state

from speechmill.queue.broker import TASK_NAME, Broker


class Consumer:
    def __init__(
        self,
        broker: Broker,
        queues: list[str],
        num_threads: int,
        run_job: Callable[[str, str], None],
    ) -> None:
        """`run_job` is given the job's id and the queue that it came from."""

        def task(this: Any, job_id: str) -> None:
            run_job(job_id, this.request.delivery_info["routing_key"])

        self._broker, self._queue = broker, queues[0]
        broker.app.task(task, name=TASK_NAME, bind=True, shared=False, lazy=False)
        broker.app.set_default()  # where the pool's threads look for their tasks
        controller = broker.app.WorkController(
            pool_cls="threads",
            concurrency=num_threads,
            queues=queues,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        state.should_stop = None  # Celery keeps this one flag for the whole process
        self._thread = threading.Thread(target=controller.start, name="celery", daemon=True)
        self._thread.start()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self, timeout_seconds: float) -> None:
        state.should_stop = 0
        # It waits seconds for a message before it looks at the flag, and for another after that.
        for _ in range(2 * self._broker.is_private):
            self._broker.send(self._queue, "")
        self._thread.join(timeout_seconds)

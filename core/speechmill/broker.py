"""Celery's queue. A message is only a job's id, so losing or repeating one does no harm."""

from celery import Celery

TASK_NAME = "speechmill.run_job"
_MEMORY_URL = "memory://localhost/"  # kombu warns if there is no host


class Broker:
    def __init__(self, queue: str) -> None:
        self.queue = queue
        self.app = Celery("speechmill", set_as_current=False, fixups=[])
        self.app.conf.update(
            # Not broker_url, which another program's CELERY_BROKER_URL would override.
            broker_read_url=_MEMORY_URL,
            broker_write_url=_MEMORY_URL,
            broker_transport_options={"polling_interval": 0.05},
            task_default_queue=queue,
            task_ignore_result=True,
            task_acks_late=True,  # with a multiplier of 1, each thread holds one message
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
        )

    def send(self, job_id: str) -> None:
        self.app.send_task(TASK_NAME, (job_id,), queue=self.queue, ignore_result=True)

    def depth(self) -> int:
        """How many messages no worker has taken yet."""
        with self.app.pool.acquire(block=True) as connection:
            queue = self.app.amqp.queues[self.queue].bind(connection.default_channel)
            return int(queue.queue_declare().message_count)

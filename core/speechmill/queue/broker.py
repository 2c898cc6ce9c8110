"""Celery's queues. A message is only a job's id, so losing or repeating one does no harm."""

import ssl
from typing import Any

from celery import Celery
from redis import ResponseError

from speechmill.errors import UsageError
from speechmill.transcript.options import digest

TASK_NAME = "speechmill.run_job"
_MEMORY_URL = "memory://localhost/"  # kombu warns if there is no host
_SOCKET_SECONDS = 5  # without a limit, a frozen Redis blocks its caller for ever


def queue_of(service_id: str, model: str) -> str:
    return f"speechmill.{digest(service_id, model)}"


class Broker:
    def __init__(self, url: str | None = None) -> None:
        self.is_private = url is None  # to this process
        self.app = Celery("speechmill", set_as_current=False, fixups=[])
        self.app.conf.update(
            # Not broker_url, which another program's CELERY_BROKER_URL would override.
            broker_read_url=url or _MEMORY_URL,
            broker_write_url=url or _MEMORY_URL,
            task_ignore_result=True,
            task_publish_retry=False,
            task_acks_late=True,  # with a multiplier of 1, each thread holds one message
            worker_prefetch_multiplier=1,
            worker_enable_prefetch_count_reduction=False,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            **(_redis(url) if url else {"broker_transport_options": {"polling_interval": 0.02}}),
        )

    def send(self, queue: str, job_id: str) -> None:
        self.app.send_task(TASK_NAME, (job_id,), queue=queue, ignore_result=True)

    def depth(self, queue: str) -> int:
        """How many messages no worker has taken yet."""
        with self.app.pool.acquire(block=True) as connection:
            bound = self.app.amqp.queues[queue].bind(connection.default_channel)
            return int(bound.queue_declare().message_count)

    def purge(self, queue: str) -> None:
        with self.app.pool.acquire(block=True) as connection:
            self.app.amqp.queues[queue].bind(connection.default_channel).purge()


def check_redis(url: str) -> None:
    """Raises UsageError for a cluster, which refuses Celery's commands on several keys."""
    with Broker(url).app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
        try:
            is_cluster = connection.default_channel.client.info("cluster").get("cluster_enabled")
        except ResponseError:  # some providers forbid INFO
            return
    if is_cluster:
        raise UsageError("SPEECHMILL_BROKER_URL is a Redis Cluster: use one without cluster mode")


def _redis(url: str) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "broker_transport": "speechmill.queue.redis_transport:ForgetfulTransport",
        "broker_transport_options": {
            "socket_timeout": _SOCKET_SECONDS,
            "socket_connect_timeout": _SOCKET_SECONDS,
            "socket_keepalive": True,
        },
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
    }
    if url.startswith("rediss://") and "ssl_" not in url:  # kombu would check no certificate
        settings["broker_use_ssl"] = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return settings

"""Prometheus metrics. Those of jobs and workers come from SQL, so one replica shows them all."""

import time
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechmill.errors import ErrorCode
from speechmill.schemas.responses import BatchState, JobState, Waiting
from speechmill.store.database import OUTAGES
from speechmill.store.tables import batches, jobs
from speechmill_api.service import Service

_BUCKETS = (0.005, 0.02, 0.1, 0.5, 2, 10, 60, 300)
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


class _Store(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        try:
            found = list(self._read())
        except OUTAGES:
            found = []
        yield GaugeMetricFamily("speechmill_database_up", "Whether SQL answers.", bool(found))
        is_up = not self._service.storage_probe.fault()
        yield GaugeMetricFamily("speechmill_storage_up", "Whether storage answers.", is_up)
        yield from found

    def _read(self) -> Iterator[Metric]:
        admission, statistics = self._service.admission, self._service.statistics
        models, workers = (*admission.models, *admission.synthesizers), self._service.workers.live()
        for table, states in ((jobs, JobState), (batches, BatchState)):
            counts = dict.fromkeys(map(str, states), 0) | statistics.count_by(table.c.state)
            yield _gauge(table.name, f"The {table.name} by state.", "state", counts)
        failures = dict.fromkeys(map(str, ErrorCode), 0) | statistics.failures()
        yield _gauge("failed_jobs", "The jobs that stand as failed.", "code", failures)
        for name, text, count in (
            ("webhooks_pending", "Not yet delivered.", statistics.num_webhooks()),
            ("batches_in_outage", "Waiting for a place that is down.", statistics.num_in_outage()),
        ):
            yield GaugeMetricFamily(f"speechmill_{name}", text, count)

        waiting = statistics.backlog(models).models
        for name, field in (
            ("waiting_jobs", "jobs"),
            ("waiting_audio_hours", "audio_hours"),
            ("oldest_job_age_seconds", "oldest_seconds"),
        ):
            values = {model: getattr(each, field) for model, each in waiting.items()}
            yield _gauge(name, Waiting.model_fields[field].description or "", "model", values)
        yield from self._of_schedules()

        live = {model: sum(model in worker.models for worker in workers) for model in models}
        yield _gauge("workers", "Live workers.", "model", live)
        for kind, name, field, text in (
            (GaugeMetricFamily, "running_jobs", "num_running", "Jobs that it holds."),
            (CounterMetricFamily, "succeeded_jobs", "num_succeeded", "Jobs that it finished."),
            (CounterMetricFamily, "failed_attempts", "num_failed", "Attempts with an error."),
            (CounterMetricFamily, "audio_seconds", "audio_seconds", "Audio of finished jobs."),
        ):
            family = kind(f"speechmill_worker_{name}", text, labels=["worker", "host"])
            for worker in workers:
                family.add_metric([worker.id, worker.host], getattr(worker, field))
            yield family

    def _of_schedules(self) -> Iterator[Metric]:
        rows = self._service.statistics.schedules()
        for name, field, text in (
            ("last_success", "succeeded_at", "When a run last finished with any success, or 0."),
            ("created", "created_at", "When it was made."),
            ("next_run", "next_run_at", "When it runs next, or 0 while it is paused."),
        ):
            family = GaugeMetricFamily(
                f"speechmill_schedule_{name}_timestamp_seconds", text, labels=["schedule", "name"]
            )
            for row in rows:
                family.add_metric([row.id, row.request["name"]], getattr(row, field) or 0)
            yield family


def _gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"speechmill_{name}", text, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([key], value)
    return family


def make_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Store(service))
    return registry


class Timing:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        self._seconds = Histogram(
            "speechmill_http_request_seconds",
            "Time until an answer begins.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                timer = self._seconds.labels(method, route, message["status"])
                timer.observe(time.monotonic() - started)
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
            await send(message)

        await self._app(scope, receive, timed)

"""Prometheus metrics. Those of jobs and workers come from SQL, so one replica shows them all."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechmill.schemas.responses import BatchState, JobState
from speechmill.store.database import OUTAGES
from speechmill_api.service import Service

_BUCKETS = (0.005, 0.02, 0.1, 0.5, 2, 10, 60, 300)
_METHODS = ("GET", "POST", "PATCH", "DELETE")


class _Store(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        try:
            found = list(self._read())
        except OUTAGES:
            found = []
        yield GaugeMetricFamily("speechmill_database_up", "Whether SQL answers.", bool(found))
        yield from found

    def _read(self) -> Iterator[Metric]:
        jobs, batches, num_owed = self._service.reader.totals()
        for name, counts, states in (("jobs", jobs, JobState), ("batches", batches, BatchState)):
            gauge = GaugeMetricFamily(
                f"speechmill_{name}", f"The {name} by state.", labels=["state"]
            )
            for state in states:
                gauge.add_metric([state], counts.get(state, 0))
            yield gauge
        yield GaugeMetricFamily("speechmill_webhooks_pending", "Not yet delivered.", num_owed)

        workers = self._service.workers.live()
        live = GaugeMetricFamily("speechmill_workers", "Live workers.", labels=["model"])
        admission = self._service.admission
        for model in (*admission.models, *admission.synthesizers):
            live.add_metric([model], sum(model in worker.models for worker in workers))
        yield live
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

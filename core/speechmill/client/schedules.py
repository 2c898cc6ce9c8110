"""The client's calls for schedules."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from speechmill.client.calls import Calls, Options, Place, batch_fields, once, segment
from speechmill.formats.table import FormatName
from speechmill.schemas.responses import Batch, Page
from speechmill.schemas.schedules import Schedule, ScheduleRequest, Timetable
from speechmill.transcript.options import Kind


class ScheduleCalls(Calls):
    def create_schedule(
        self,
        name: str,
        cron: str,
        source: Place = None,
        options: Options = None,
        *,
        kind: Kind = "transcribe",
        timezone: str = "UTC",
        stop_at: str | None = None,
        quiet_seconds: float | None = None,
        paused: bool = False,
        manifest: Place = None,
        output: Place = None,
        formats: Sequence[FormatName] | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Schedule:
        """`source`, `options`, `kind` and all from `manifest` on are as for `submit_batch`."""
        given = {
            "name": name,
            "cron": cron,
            "timezone": timezone,
            "stop_at": stop_at,
            "quiet_seconds": quiet_seconds,
            "paused": paused,
            "kind": kind,
            "source": source,
            "manifest": manifest,
            "output": output,
            "options": options,
            "formats": formats,
            "include": include,
            "exclude": exclude,
            "priority": priority,
            "metadata": dict(metadata or {}),
            "webhook_url": webhook_url,
        }
        body = _body({name: value for name, value in given.items() if value is not None})
        headers = once(idempotency_key)
        return self._view(Schedule, "POST", "/v1/schedules", json=body, headers=headers)

    def change_schedule(self, schedule_id: str, **changes: Any) -> Schedule:
        """Takes the arguments of `create_schedule`. None resets one; `options` are merged."""
        return self._view(Schedule, "PATCH", _schedule(schedule_id), json=_body(changes))

    def schedule(self, schedule_id: str) -> Schedule:
        return self._view(Schedule, "GET", _schedule(schedule_id))

    def schedules(self) -> Iterator[Schedule]:
        return self._pages(Page[Schedule], "/v1/schedules")

    def pause_schedule(self, schedule_id: str) -> Schedule:
        return self._view(Schedule, "POST", f"{_schedule(schedule_id)}/pause")

    def resume_schedule(self, schedule_id: str) -> Schedule:
        return self._view(Schedule, "POST", f"{_schedule(schedule_id)}/resume")

    def run_schedule(self, schedule_id: str, *, idempotency_key: str | None = None) -> Batch:
        headers = once(idempotency_key)
        return self._view(Batch, "POST", f"{_schedule(schedule_id)}/run", headers=headers)

    def delete_schedule(self, schedule_id: str) -> None:
        self._call("DELETE", _schedule(schedule_id))

    def runs(self, schedule_id: str) -> Iterator[Batch]:
        return self._pages(Page[Batch], f"{_schedule(schedule_id)}/runs")

    def timetable(self, cron: str, timezone: str = "UTC") -> list[datetime]:
        """The next five times at which such a schedule would run."""
        params = {"cron": cron, "timezone": timezone}
        return self._view(Timetable, "GET", "/v1/timetable", params=params).next_runs


def _body(arguments: Mapping[str, Any]) -> dict[str, Any]:
    own = {name: value for name, value in arguments.items() if name in ScheduleRequest.model_fields}
    batch = batch_fields({name: arguments[name] for name in arguments if name not in own})
    return own | ({"batch": batch} if batch else {})


def _schedule(schedule_id: str) -> str:
    return f"/v1/schedules/{segment(schedule_id)}"

"""The client's calls for finished transcripts: correct them, search them and export them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, TypedDict, Unpack

from speechmill.client.calls import Calls, job_path, segment
from speechmill.formats.rows import ExportName
from speechmill.schemas.responses import Hit, Hits, Job, Page, Version
from speechmill.schemas.search import SearchOrder
from speechmill.transcript.document import Transcript


class _Filters(TypedDict, total=False):
    batch: str | None
    language: str | None
    speaker: str | None
    folder: str | None
    since: date | str | None
    until: date | str | None
    order: SearchOrder


class TranscriptCalls(Calls):
    def correct(
        self,
        job_id: str,
        version: int,
        segments: Sequence[Mapping[str, Any]] = (),
        speakers: Mapping[str, str | None] | None = None,
    ) -> Transcript:
        """Each of `segments` has an `index`, and a new `text` or `speaker`. `speakers` has names.

        Raises ApiError with the code stale_version unless `version` is the newest.
        """
        change = {"segments": list(map(dict, segments)), "speakers": dict(speakers or {})}
        return self._change(job_id, {"version": version, **change})

    def restore(self, job_id: str, version: int, earlier: int) -> Transcript:
        """Make a new version that is the same as an earlier one. `version` is the newest."""
        return self._change(job_id, {"version": version, "restore": earlier})

    def _change(self, job_id: str, body: dict[str, Any]) -> Transcript:
        return self._view(Transcript, "PATCH", f"{job_path(job_id)}/transcript", json=body)

    def versions(self, job_id: str) -> list[Version]:
        """The oldest first."""
        return self._view(Page[Version], "GET", f"{job_path(job_id)}/versions").items

    def mark_checked(self, job_id: str, checked: bool = True) -> Job:
        return self._view(Job, "PUT" if checked else "DELETE", f"{job_path(job_id)}/checked")

    def export(self, batch: str | None = None, format: ExportName = "jsonl") -> Iterator[bytes]:
        """The file in pieces, with a row for each segment of a batch or of the whole archive."""
        path = f"/v1/batches/{segment(batch)}/export" if batch else "/v1/export"
        return self._connection.chunks(path, {"format": format})

    def search(self, query: str, **filters: Unpack[_Filters]) -> Iterator[Hit]:
        """Every hit; by default the newest transcript first."""
        cursor = None
        while True:
            page = self.search_page(query, cursor=cursor, **filters)
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return

    def search_page(
        self,
        query: str,
        *,
        limit: int = 100,
        cursor: str | None = None,
        **filters: Unpack[_Filters],
    ) -> Hits:
        if unknown := filters.keys() - _Filters.__annotations__.keys():
            raise TypeError(f"a search has no filter {min(unknown)!r}")
        params = {
            name: str(value) for name, value in {**filters, "cursor": cursor}.items() if value
        }
        return self._view(Hits, "GET", "/v1/search", params=params | {"q": query, "limit": limit})

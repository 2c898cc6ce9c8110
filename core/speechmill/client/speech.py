"""The client's calls for synthesis."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from speechmill.client.calls import Calls, Options, job_path, once, submission
from speechmill.formats.table import AudioFormatName
from speechmill.schemas.responses import Job, Page, Voice
from speechmill.transcript.speech import Speech

_ENCODING_SECONDS = 3600  # an M4B is sent only once it is whole


class SpeechCalls(Calls):
    def submit_text(
        self,
        text: str,
        options: Options = None,
        *,
        priority: int = 0,
        metadata: Mapping[str, Any] | None = None,
        webhook_url: str | None = None,
        idempotency_key: str | None = None,
    ) -> Job:
        """Make a job that speaks the text. Past 1 MiB, `upload` it with kind="synthesize"."""
        body = submission("synthesize", options, priority, metadata, webhook_url) | {"text": text}
        return self._view(Job, "POST", "/v1/jobs", json=body, headers=once(idempotency_key))

    def speech(self, job_id: str) -> Speech:
        """Each sentence's times, and the warnings."""
        return self._view(Speech, "GET", f"{job_path(job_id)}/result?format=json")

    def voices(self) -> list[Voice]:
        return self._view(Page[Voice], "GET", "/v1/voices").items

    def audio(self, job_id: str, format: AudioFormatName | None = None) -> Iterator[bytes]:
        """The file in pieces; by default in the job's own format."""
        query = {"format": format} if format else {}
        return self._connection.chunks(f"{job_path(job_id)}/result", query, _ENCODING_SECONDS)

    def save_audio(
        self, job_id: str, path: str | os.PathLike[str], format: AudioFormatName | None = None
    ) -> None:
        """The file appears only when it is whole."""
        draft = Path(path).with_name(f".speechmill-{job_id}.part")
        try:
            with draft.open("wb") as file:
                file.writelines(self.audio(job_id, format))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

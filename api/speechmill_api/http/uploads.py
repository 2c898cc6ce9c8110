"""From an upload to a job. An upload that ends as no job leaves nothing in storage."""

from collections.abc import Callable
from contextlib import suppress

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from speechmill import locations
from speechmill.places.storage import upload_key
from speechmill.store.batches.entries import Entry
from speechmill.store.batches.submission import Submission
from speechmill.store.errors import StoreError
from speechmill.store.tables import new_id
from speechmill_api.errors import KNOWN
from speechmill_api.http.bodies import Form, read_form
from speechmill_api.service import Service


async def submit_upload(
    service: Service, request: Request, admit: Callable[[Form], tuple[Submission, str | None]]
) -> str:
    """`admit` also gives the format in which a synthesis is wanted."""
    job_id = new_id()
    await run_in_threadpool(service.trash.expect, upload_key(job_id))
    sink = await run_in_threadpool(service.storage.sink, upload_key(job_id))

    def discard() -> None:
        sink.abort()
        with suppress(*KNOWN):  # it stays in the trash, for the scheduler
            service.trash.destroy([upload_key(job_id)])

    try:
        form = await read_form(request, sink, service.settings.max_upload_bytes)
        submission, audio_format = await run_in_threadpool(admit, form)
        await run_in_threadpool(sink.commit)
    except Exception:
        await run_in_threadpool(discard)
        raise
    source = locations.upload(form.filename or "file")
    entry = Entry(
        source,
        job_id,
        source_version=form.sha256,
        source_bytes=form.size,
        audio_format=audio_format,
    )

    def submit() -> str:
        # A database that fails here may yet have made the job, so the upload is left to the trash.
        try:
            made = service.jobs.submit(job_id, submission, entry)
        except StoreError:
            discard()
            raise
        if made != job_id:
            discard()
        return made

    return await run_in_threadpool(submit)

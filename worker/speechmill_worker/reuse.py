"""Find the transcript of a file's content, which may have been made under another name."""

import hashlib
import os
from typing import BinaryIO

from speechmill import locations
from speechmill.places.base import CHUNK_BYTES
from speechmill.speech import Speech, byte_at
from speechmill.storage import Storage, samples_key, transcript_key
from speechmill.store.twins import Twins
from speechmill.transcript import Transcript
from speechmill_worker.leases import Lease
from speechmill_worker.synthesis.text import check_size

_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.05, 0.5
_MAX_UNPROBED_BYTES = 1 << 25


def hash_content(lease: Lease, file: BinaryIO) -> str:
    if lease.claim.kind == "synthesize":
        check_size(file)
    elif os.fstat(file.fileno()).st_size > _MAX_UNPROBED_BYTES:
        from speechmill_worker.audio.container import open_container

        with open_container(file):  # a disk image is refused before it is read through
            pass
    content, offset = hashlib.sha256(), 0
    while chunk := os.pread(file.fileno(), CHUNK_BYTES, offset):
        content.update(chunk)
        offset += len(chunk)
        lease.note_progress()
    return content.hexdigest()


def copy_of_twin(
    lease: Lease, twins: Twins, storage: Storage, content_key: str
) -> Transcript | None:
    """Waits while another job reads the same content. If that hangs, its lease ends the wait."""
    claim, pause = lease.claim, _FIRST_PAUSE_SECONDS
    while (turn := twins.turn(claim, content_key)).must_wait:
        lease.revoked.wait(pause)
        lease.note_progress()
        pause = min(2 * pause, _MAX_PAUSE_SECONDS)
    if transcript := storage.find(turn.storage_key) if turn.storage_key else None:
        transcript.provenance.source = locations.display(claim.source)
        transcript.provenance.source_version = claim.source_version
    if isinstance(transcript, Speech) and turn.storage_key:
        samples = storage.read(samples_key(turn.storage_key), 0, byte_at(transcript.duration))
        own = samples_key(transcript_key(claim.job_id, claim.attempt, claim.kind))
        storage.write(own, lease.watched(samples))
    return transcript

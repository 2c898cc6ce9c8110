"""Write a result's outputs where its batch wants them."""

from speechmill.encoding import AUDIO_TYPES, encode_whole
from speechmill.places.places import Places
from speechmill.render import MEDIA_TYPES, RENDERERS
from speechmill.speech import byte_at
from speechmill.storage import Storage, samples_key
from speechmill.transcript import Transcript
from speechmill_worker.leases import Lease


def write_outputs(
    lease: Lease,
    places: Places,
    storage: Storage,
    storage_key: str,
    transcript: Transcript,
    delivered: list[str],
) -> None:
    """Those that are missing or stale. One that the user has edited stays."""
    claim = lease.claim
    # JSON goes last, so a program that waits for it finds the other formats there too.
    for name in sorted(claim.formats, key=lambda name: name == "json"):
        uri, writer = f"{claim.destination}.{name}", f"{claim.job_id}-{claim.attempt}"
        if name in delivered and places.exists(uri):
            continue
        if name in AUDIO_TYPES:
            size = byte_at(transcript.duration)
            samples = lease.watched(storage.read(samples_key(storage_key), 0, size))
            encoded = lease.watched(encode_whole(samples, size, name))
            places.write_bytes(uri, writer, encoded, AUDIO_TYPES[name])
        else:
            places.write(uri, writer, [RENDERERS[name](transcript)], MEDIA_TYPES[name])
    for killed in range(1, claim.attempt):
        places.delete_draft(claim.destination or "", f"{claim.job_id}-{killed}")

"""Give a file that has no header one, so that all that follows can read it by its content."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import av
import numpy as np
import soundfile
from numpy.typing import NDArray

from speechmill.errors import ErrorCode, JobError
from speechmill.formats.headerless import VOX, Headerless
from speechmill_worker.audio.decode.boundaries import FILE_HEADER
from speechmill_worker.audio.decode.container import check_length
from speechmill_worker.audio.decode.part import Part, Reader

_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?(?=.*\n)(?=.* )[\t\r\n -~]+", re.DOTALL)  # as a .sln may be
_HEAD_BYTES = 512
_BLOCK_SAMPLES = 1 << 16
_BITS = {"mulaw": 8, "alaw": 8, "s16le": 16, "gsm": 1.65, "g722": 4, "g729": 1, VOX: 4}  # a sample


def lacks_header(file: BinaryIO) -> bool:
    """Some systems give such a name to an ordinary WAV."""
    head = Part.whole(file).read(0, _HEAD_BYTES)
    return bool(head) and not (
        FILE_HEADER.match(head) or head[:3] == b"ID3" or _TEXT.fullmatch(head)
    )


def seconds_of(file: BinaryIO, form: Headerless) -> float:
    return 8 * Part.whole(file).size / _BITS[form.codec] / form.rate


@contextmanager
def with_header(
    file: BinaryIO, form: Headerless, max_seconds: float, tick: Callable[[], None]
) -> Iterator[BinaryIO]:
    check_length(seconds_of(file, form), max_seconds)
    with cast(BinaryIO, tempfile.TemporaryFile()) as copy:
        try:
            with soundfile.SoundFile(
                copy.fileno(), "w", form.rate, 1, "PCM_16", format="W64", closefd=False
            ) as out:
                for block in _vox(file, form) if form.codec == VOX else _decoded(file, form):
                    out.write(block)
                    tick()
                if not out.frames:
                    raise JobError(
                        ErrorCode.NOT_AUDIO, f"it is shorter than one frame of {form.codec}"
                    )
        except av.FFmpegError as error:
            message = f"it is not {form.codec}, which its name says: {error.strerror}"
            raise JobError(ErrorCode.NOT_AUDIO, message) from error
        except soundfile.SoundFileError as error:
            raise JobError(ErrorCode.READ_FAILED, f"cannot be converted: {error}") from error
        yield copy


def _vox(file: BinaryIO, form: Headerless) -> Iterator[NDArray[np.int16]]:
    file.seek(0)
    with soundfile.SoundFile(file, "r", form.rate, 1, "VOX_ADPCM", format="RAW") as sound:
        while len(block := sound.read(_BLOCK_SAMPLES, "int16")):
            yield block


def _decoded(file: BinaryIO, form: Headerless) -> Iterator[NDArray[np.int16]]:
    part, frame_bytes = Part.whole(file), {"gsm": 33, "g729": 10, "s16le": 2}.get(form.codec, 1)
    whole = Reader(part.cut(0, part.size - part.size % frame_bytes))  # a call may end in mid-frame
    options = {"sample_rate": str(form.rate)}
    with av.open(whole, "r", form.codec, container_options=options) as container:
        for frame in container.decode(audio=0):
            yield np.asarray(frame.to_ndarray().ravel(), np.int16)

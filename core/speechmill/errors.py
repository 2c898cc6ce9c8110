"""The two kinds of error that a user meets: a wrong call, and one job's failure."""

from enum import StrEnum


class UsageError(Exception):
    """The call or the settings are wrong, so no work was started."""


class ErrorCode(StrEnum):
    EMPTY_FILE = "empty_file"
    NOT_AUDIO = "not_audio"
    NO_AUDIO_STREAM = "no_audio_stream"
    TOO_LONG = "too_long"
    NOT_FOUND = "not_found"
    PERMISSION_DENIED = "permission_denied"
    SOURCE_CHANGED = "source_changed"
    READ_FAILED = "read_failed"
    WRITE_FAILED = "write_failed"
    WORKER_LOST = "worker_lost"
    STALLED = "stalled"
    INTERNAL = "internal_error"


# Faults of the content itself: the same bytes would fail in the same way in any later run.
CONTENT_FAULTS = frozenset(
    {ErrorCode.EMPTY_FILE, ErrorCode.NOT_AUDIO, ErrorCode.NO_AUDIO_STREAM, ErrorCode.WORKER_LOST}
)
# Faults that may be gone in a moment, so the job is tried again in the same run.
PASSING_FAULTS = frozenset(
    {ErrorCode.READ_FAILED, ErrorCode.WRITE_FAILED, ErrorCode.STALLED, ErrorCode.INTERNAL}
)
_MAX_MESSAGE_CHARACTERS = 1000


class JobError(Exception):
    def __init__(self, code: ErrorCode, message: str) -> None:
        self.code = code
        # Databases refuse NUL and lone surrogates, and recording a failure must not itself fail.
        clean = message.replace("\0", " ").encode(errors="backslashreplace").decode()
        self.message = clean[:_MAX_MESSAGE_CHARACTERS]
        super().__init__(self.message)

    @classmethod
    def from_read(cls, error: OSError) -> "JobError":
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            return cls(ErrorCode.NOT_FOUND, "the file is gone, or is a link to nothing")
        denied = isinstance(error, PermissionError)
        code = ErrorCode.PERMISSION_DENIED if denied else ErrorCode.READ_FAILED
        return cls(code, f"cannot be read: {error.strerror or error}")

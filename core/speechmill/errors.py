"""The errors that a user meets: a wrong call, a refused request, and one job's failure."""

import errno
from enum import StrEnum


class UsageError(Exception):
    """The call or the settings are wrong, so no work was started."""


class ApiError(Exception):
    """A request was refused. `status` is its HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.param = param


class JobFailedError(Exception):
    """A job that the client waited for has failed or was cancelled."""

    def __init__(self, job_id: str, code: str, message: str) -> None:
        super().__init__(f"{message} ({code})")
        self.job_id = job_id
        self.code = code
        self.message = message


class ErrorCode(StrEnum):
    EMPTY_FILE = "empty_file"
    NOT_AUDIO = "not_audio"
    NO_AUDIO_STREAM = "no_audio_stream"
    NO_SUCH_TRACK = "no_such_track"
    NOT_TEXT = "not_text"
    UNSPEAKABLE = "unspeakable"
    NOT_REDACTABLE = "not_redactable"
    MODEL_UNAVAILABLE = "model_unavailable"
    TOO_LONG = "too_long"
    TOO_LARGE = "too_large"
    NOT_FOUND = "not_found"
    NOT_ALLOWED = "not_allowed"
    PERMISSION_DENIED = "permission_denied"
    ARCHIVED = "archived"
    INVALID_OPTIONS = "invalid_options"
    INVALID_MANIFEST = "invalid_manifest"
    INVALID_ROW = "invalid_row"
    SOURCE_CHANGED = "source_changed"
    READ_FAILED = "read_failed"
    WRITE_FAILED = "write_failed"
    OUTPUT_CONFLICT = "output_conflict"
    BATCH_STOPPED = "batch_stopped"
    BEING_WRITTEN = "being_written"
    SUPERSEDED = "superseded"
    WORKER_LOST = "worker_lost"
    STALLED = "stalled"
    INTERNAL = "internal_error"


NOT_MEDIA = frozenset({ErrorCode.EMPTY_FILE, ErrorCode.NOT_AUDIO, ErrorCode.NO_AUDIO_STREAM})
# Faults of the content itself: the same bytes would fail in the same way in any later run.
CONTENT_FAULTS = NOT_MEDIA | {ErrorCode.WORKER_LOST, ErrorCode.NOT_TEXT, ErrorCode.UNSPEAKABLE}
# Faults that may be gone in a moment, so the job is tried again by itself.
_PASSING_FAULTS = frozenset(
    {
        ErrorCode.SOURCE_CHANGED,
        ErrorCode.READ_FAILED,
        ErrorCode.WRITE_FAILED,
        ErrorCode.INTERNAL,
    }
)
_MAX_MESSAGE_CHARACTERS = 1000
_OF_A_NETWORK_DISK = {
    *(errno.ESTALE, errno.ENOTCONN, errno.ETIMEDOUT),
    *(errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETDOWN, errno.ENETUNREACH),
}
_OF_THE_NAME = {errno.ENAMETOOLONG, errno.ELOOP, errno.EILSEQ}


def storable(text: str) -> str:
    """Databases refuse NUL and lone surrogates, and recording a failure must not itself fail."""
    clean = text.replace("\0", " ").encode(errors="backslashreplace").decode()
    return clean[:_MAX_MESSAGE_CHARACTERS]


class JobError(Exception):
    def __init__(self, code: ErrorCode, message: str, is_lasting: bool = False) -> None:
        self.code = code
        self.message = storable(message)
        self.may_pass = code in _PASSING_FAULTS and not is_lasting
        super().__init__(self.message)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, self.message, not self.may_pass)

    @staticmethod
    def from_read(error: OSError) -> "JobError":
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            return JobError(ErrorCode.NOT_FOUND, "the file is not there, or is a link to nothing")
        return JobError.from_system(error, ErrorCode.READ_FAILED, "cannot be read")

    @staticmethod
    def from_system(error: OSError, code: ErrorCode, what: str) -> "JobError":
        kind = OutageError if error.errno in _OF_A_NETWORK_DISK else JobError
        code = ErrorCode.PERMISSION_DENIED if isinstance(error, PermissionError) else code
        return kind(code, f"{what}: {error.strerror or error}", error.errno in _OF_THE_NAME)


class OutageError(JobError):
    """A place is down, or its credentials have expired. The job waits, and loses no try."""


class WebOutageError(OutageError):
    """A web server is not the operator's and may never be back, so a job waits only so long."""

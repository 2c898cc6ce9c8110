"""The boto3 client, its faults as JobErrors, and which buckets are down."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from speechmill.errors import ErrorCode, JobError, OutageError
from speechmill.locations import split_s3

_CODES = {
    ErrorCode.NOT_FOUND: ("404", "NoSuchKey", "NoSuchBucket", "InvalidBucketName"),
    ErrorCode.PERMISSION_DENIED: (
        "403",
        "AccessDenied",
        "AllAccessDisabled",
        "InvalidAccessKeyId",
        "SignatureDoesNotMatch",
    ),
    ErrorCode.ARCHIVED: ("InvalidObjectState",),
    ErrorCode.SOURCE_CHANGED: ("412", "PreconditionFailed"),
}
_DOWN = ("502", "503", "504", "ServiceUnavailable", "SlowDown", "TooManyRequests")
_BUSY = 429
_EXPIRED = ("ExpiredToken", "InvalidToken", "TokenRefreshRequired", "RequestExpired")
_REST_SECONDS, _PROBE_SECONDS = 0.5, 200  # for which no other call goes to a bucket that is down


class S3Connection:
    def __init__(self, *, is_requester_paying: bool = False, is_unsigned: bool = False) -> None:
        self._is_requester_paying, self._is_unsigned = is_requester_paying, is_unsigned
        self._client: Any = None
        self._have_expired = False
        self._connecting = threading.Lock()
        self._down: dict[str, tuple[float, str]] = {}  # by bucket: until when, and why

    @property
    def client(self) -> Any:
        with self._connecting:
            if self._client is None:
                self._client = self._connect()
            return self._client

    @contextmanager
    def faults(self, uri: str, verb: str) -> Iterator[None]:
        """While a bucket is down, calls fail at once, so that they hold no thread for long."""
        from botocore import exceptions

        bucket = split_s3(uri)[0]
        code = ErrorCode.READ_FAILED if verb in ("read", "list") else ErrorCode.WRITE_FAILED
        until, cause = self._down.get(bucket, (0, None))
        if cause and (time.monotonic() < until or (cause := self._probe(bucket, cause))):
            raise OutageError(code, f"cannot {verb} {uri}: {cause}")
        try:
            yield
        except (exceptions.ClientError, exceptions.BotoCoreError, RuntimeError) as error:
            (own, said), cause = _explained(error), self._outage(error)
            if isinstance(error, RuntimeError) and not cause:
                raise
            # An answer to HEAD has no body, so only another call can tell an expired token.
            if cause := cause or (None if own else self._probe(bucket)):
                if _status(error) < _BUSY:  # one that says it is busy may mean only this prefix
                    self._down[bucket] = time.monotonic() + _REST_SECONDS, cause
                raise OutageError(code, f"cannot {verb} {uri}: {cause}") from error
            raise JobError(own or code, f"cannot {verb} {uri}: {said}") from error

    def _probe(self, bucket: str, known: str | None = None) -> str | None:
        """Why the bucket is down, if it is. A refusal is an answer too."""
        from botocore import exceptions

        if known:
            self._down[bucket] = time.monotonic() + _PROBE_SECONDS, known
        cause = None
        try:
            self.client.list_objects_v2(Bucket=bucket, MaxKeys=1)
        except (exceptions.ClientError, exceptions.BotoCoreError, RuntimeError) as error:
            is_silent = isinstance(error, exceptions.HTTPClientError) or _status(error) == 500
            cause = self._outage(error) or (_explained(error)[1] if is_silent else None)
        finally:
            if cause:
                self._down[bucket] = time.monotonic() + _REST_SECONDS, cause
            else:
                self._down.pop(bucket, None)
        return cause

    def _outage(self, error: Exception) -> str | None:
        from botocore import exceptions

        said, name = _explained(error)[1], _name(error)
        lost = exceptions.CredentialRetrievalError | exceptions.TokenRetrievalError
        missing = exceptions.NoCredentialsError | exceptions.PartialCredentialsError
        if (
            name in _EXPIRED
            or isinstance(error, lost | exceptions.SSOError)
            or (isinstance(error, RuntimeError) and "still expired" in said)  # botocore's refresh
            or (isinstance(error, missing) and self._have_expired)  # as while they are rewritten
        ):
            self._client, self._have_expired = None, True  # the next client reads them again
            return f"the AWS credentials have expired, so renew them: {said}"
        is_down = {name, str(_status(error))} & {*_DOWN}
        return said if is_down or isinstance(error, exceptions.ConnectionError) else None

    def _connect(self) -> Any:
        import boto3  # a quarter of a second that a run on local files need not pay
        from botocore import UNSIGNED
        from botocore.config import Config

        config = Config(
            connect_timeout=10,
            read_timeout=60,
            retries={"mode": "standard", "max_attempts": 3},
            max_pool_connections=256,
            # Several providers other than AWS refuse the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            signature_version=UNSIGNED if self._is_unsigned else None,
        )
        client = boto3.Session().client("s3", config=config)
        if self._is_requester_paying:
            client.meta.events.register("before-call.s3", _agree_to_pay)
        return client


def _agree_to_pay(params: dict[str, Any], **_others: object) -> None:
    params["headers"]["x-amz-request-payer"] = "requester"


def _name(error: Exception) -> str | None:
    name: str | None = (getattr(error, "response", None) or {}).get("Error", {}).get("Code")
    return name


def _status(error: Exception) -> int:
    answer = (getattr(error, "response", None) or {}).get("ResponseMetadata", {})
    return int(answer.get("HTTPStatusCode", 0))


def _explained(error: Exception) -> tuple[ErrorCode | None, str]:
    """Its code, unless it may pass, and what it says."""
    from botocore import exceptions

    if isinstance(error, exceptions.ClientError):
        code = next((ours for ours, names in _CODES.items() if _name(error) in names), None)
        return code, f"{error.response.get('Error', {}).get('Message')} ({_name(error)})"
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        return ErrorCode.PERMISSION_DENIED, str(error)
    is_misnamed = isinstance(error, exceptions.ParamValidationError)
    return ErrorCode.NOT_FOUND if is_misnamed else None, str(error)

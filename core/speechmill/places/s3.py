"""Objects in S3, or in any server that speaks its protocol. Set up by the AWS_* settings."""

import io
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.locations import split_s3
from speechmill.places.base import CHUNK_BYTES, Tick

_PART_BYTES = 8 << 20  # S3 takes 10,000 parts, which makes 83 GB
_MAX_CUTS = 3  # in a row, with no byte between them
_DELETIONS_AT_ONCE = 16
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


@dataclass(frozen=True)
class S3Object:
    key: str
    version: str
    size: int


class S3:
    def __init__(self) -> None:
        self._client: Any = None
        self._connecting = threading.Lock()

    @property
    def client(self) -> Any:
        with self._connecting:
            if self._client is None:
                self._client = _connect()
            return self._client

    def head(self, uri: str) -> S3Object | None:
        try:
            with _faults(uri, "read"):
                answer = self.client.head_object(**_names(uri))
        except JobError as error:
            if error.code == ErrorCode.NOT_FOUND:
                return None
            raise
        size = answer["ContentLength"]
        return S3Object(split_s3(uri)[1], _version(size, answer["ETag"]), size)

    def check_bucket(self, uri: str) -> None:
        """Raise if there is none. One who may write in a bucket need not be let to look at it."""
        try:
            with _faults(uri, "write"):
                self.client.head_bucket(Bucket=split_s3(uri)[0])
        except JobError as error:
            if not error.message.endswith("(403)"):
                raise

    def listing(self, prefix_uri: str, after: str = "") -> Iterator[S3Object]:
        """The objects under a prefix, in order of key."""
        bucket, prefix = split_s3(prefix_uri)
        start = {"StartAfter": after} if after else {}
        with _faults(prefix_uri, "list"):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=bucket, Prefix=prefix, **start):
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):  # a console's marker for a folder
                        size = item["Size"]
                        yield S3Object(item["Key"], _version(size, item["ETag"]), size)

    def download(self, uri: str, file: BinaryIO, tick: Tick) -> str:
        """Go on from where a cut connection left off. Returns the version."""
        from botocore.exceptions import BotoCoreError

        with _faults(uri, "read"):
            answer = self.client.get_object(**_names(uri))
            size, tag, num_cuts = answer["ContentLength"], answer["ETag"], 0
            while True:
                try:
                    for chunk in answer["Body"].iter_chunks(CHUNK_BYTES):
                        file.write(chunk)
                        num_cuts = 0
                        tick()
                    return _version(size, tag)
                except BotoCoreError:
                    if (num_cuts := num_cuts + 1) >= _MAX_CUTS:
                        raise
                finally:
                    answer["Body"].close()
                rest = f"bytes={file.tell()}-"
                answer = self.client.get_object(**_names(uri), Range=rest, IfMatch=tag)

    def delete(self, uri: str) -> None:
        with _faults(uri, "delete"):
            self.client.delete_object(**_names(uri))

    def delete_all(self, prefix_uri: str) -> None:
        """One by one: providers differ in which checksum a bulk deletion must carry."""
        bucket = split_s3(prefix_uri)[0]
        with ThreadPoolExecutor(_DELETIONS_AT_ONCE) as pool:
            list(
                pool.map(self.delete, (f"s3://{bucket}/{o.key}" for o in self.listing(prefix_uri)))
            )


class S3Reader(io.RawIOBase):
    """One version of an object as a file, of which only the parts that are read are fetched."""

    def __init__(self, s3: S3, uri: str, item: S3Object) -> None:
        self._s3 = s3
        self._uri = uri
        self._item = item
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._item.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._item.size)
        if end <= self._position:
            return 0
        with _faults(self._uri, "read"):
            span = f"bytes={self._position}-{end - 1}"
            tag = _tag(self._item.version)
            answer = self._s3.client.get_object(**_names(self._uri), Range=span, IfMatch=tag)
            data = answer["Body"].read()
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class S3Sink:
    def __init__(self, s3: S3, uri: str, content_type: str) -> None:
        self._s3 = s3
        self._uri = uri
        self._content_type = content_type
        self._held = bytearray()
        self._upload: dict[str, str] = {}
        self._parts: list[dict[str, Any]] = []

    def write(self, data: bytes) -> None:
        self._held += data
        if len(self._held) >= _PART_BYTES:
            self._send_part()

    def commit(self, expected: str | None = None) -> None:
        if self._upload and self._held:
            self._send_part()
        condition = {"IfMatch": _tag(expected)} if expected else {"IfNoneMatch": "*"}
        try:
            self._finish({} if expected is None else condition)
        except JobError as error:
            if expected is None or not error.message.endswith("(NotImplemented)"):
                raise
            self._finish({})  # the caller has just looked, which is all that this provider allows

    def _finish(self, condition: dict[str, str]) -> None:
        with _faults(self._uri, "write"):
            if self._upload:
                self._s3.client.complete_multipart_upload(
                    **self._upload, MultipartUpload={"Parts": self._parts}, **condition
                )
            else:
                body = {"Body": bytes(self._held), "ContentType": self._content_type}
                self._s3.client.put_object(**_names(self._uri), **body, **condition)

    def abort(self) -> None:
        if self._upload:
            with suppress(JobError), _faults(self._uri, "write"):
                self._s3.client.abort_multipart_upload(**self._upload)

    def _send_part(self) -> None:
        names, number = _names(self._uri), len(self._parts) + 1
        with _faults(self._uri, "write"):
            client = self._s3.client
            if not self._upload:
                begun = client.create_multipart_upload(**names, ContentType=self._content_type)
                self._upload = names | {"UploadId": begun["UploadId"]}
            sent = client.upload_part(**self._upload, PartNumber=number, Body=bytes(self._held))
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        self._held.clear()


def _connect() -> Any:
    import boto3  # a quarter of a second that a run on local files need not pay
    from botocore.config import Config

    config = Config(
        connect_timeout=10,
        read_timeout=60,
        retries={"mode": "standard", "max_attempts": 3},
        max_pool_connections=256,
        # Several providers other than AWS refuse the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.Session().client("s3", config=config)


def _names(uri: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split_s3(uri), strict=True))


def _version(size: int, tag: str) -> str:
    return f"{size}-" + tag.strip('"')


def _tag(version: str) -> str:
    return '"' + version.partition("-")[2] + '"'


@contextmanager
def _faults(uri: str, verb: str) -> Iterator[None]:
    from botocore import exceptions

    code = ErrorCode.READ_FAILED if verb in ("read", "list") else ErrorCode.WRITE_FAILED
    try:
        yield
    except exceptions.ClientError as error:
        name, reason = (error.response.get("Error", {}).get(key) for key in ("Code", "Message"))
        code = next((ours for ours, names in _CODES.items() if name in names), code)
        raise JobError(code, f"cannot {verb} {uri}: {reason} ({name})") from error
    except exceptions.BotoCoreError as error:
        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            code = ErrorCode.PERMISSION_DENIED
        elif isinstance(error, exceptions.ParamValidationError):
            code = ErrorCode.NOT_FOUND
        raise JobError(code, f"cannot {verb} {uri}: {error}") from error

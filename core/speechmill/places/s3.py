"""Objects in S3, or in any server that speaks its protocol. Set up by the AWS_* settings."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from speechmill.errors import ErrorCode, JobError
from speechmill.locations import split_s3
from speechmill.places.base import CHUNK_BYTES, Tick
from speechmill.places.s3_connection import S3Connection

_PART_BYTES = 8 << 20  # S3 takes 10,000 parts, which makes 83 GB
_MAX_CUTS = 3  # in a row, with no byte between them
_DELETIONS_AT_ONCE = 16


@dataclass(frozen=True)
class S3Object:
    key: str
    version: str
    size: int


class S3(S3Connection):
    def head(self, uri: str) -> S3Object | None:
        try:
            with self.faults(uri, "read"):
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
            with self.faults(uri, "write"):
                self.client.head_bucket(Bucket=split_s3(uri)[0])
        except JobError as error:
            if not error.message.endswith("(403)"):
                raise

    def listing(self, prefix_uri: str, after: str = "") -> Iterator[S3Object]:
        """The objects under a prefix, in order of key."""
        bucket, prefix = split_s3(prefix_uri)
        start = {"StartAfter": after} if after else {}
        with self.faults(prefix_uri, "list"):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=bucket, Prefix=prefix, **start):
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):  # a console's marker for a folder
                        size = item["Size"]
                        yield S3Object(item["Key"], _version(size, item["ETag"]), size)

    def download(self, uri: str, file: BinaryIO, tick: Tick, take: Callable[[int], None]) -> str:
        """Go on from where a cut connection left off. Returns the version."""
        from botocore.exceptions import BotoCoreError

        with self.faults(uri, "read"):
            answer = self.client.get_object(**_names(uri))
            size, tag, num_cuts = answer["ContentLength"], answer["ETag"], 0
            take(size)  # if that is long and the connection is dropped meanwhile, it is a cut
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
        with self.faults(uri, "delete"):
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
        with self._s3.faults(self._uri, "read"):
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
        while len(self._held) >= _PART_BYTES:  # R2 wants all parts but the last to be equal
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
        with self._s3.faults(self._uri, "write"):
            if self._upload:
                self._s3.client.complete_multipart_upload(
                    **self._upload, MultipartUpload={"Parts": self._parts}, **condition
                )
            else:
                body = _checked(bytes(self._held)) | {"ContentType": self._content_type}
                self._s3.client.put_object(**_names(self._uri), **body, **condition)

    def abort(self) -> None:
        if self._upload:
            with suppress(JobError), self._s3.faults(self._uri, "write"):
                self._s3.client.abort_multipart_upload(**self._upload)

    def _send_part(self) -> None:
        names, number = _names(self._uri), len(self._parts) + 1
        with self._s3.faults(self._uri, "write"):
            client = self._s3.client
            if not self._upload:
                begun = client.create_multipart_upload(**names, ContentType=self._content_type)
                self._upload = names | {"UploadId": begun["UploadId"]}
            part = _checked(bytes(self._held[:_PART_BYTES]))
            sent = client.upload_part(**self._upload, PartNumber=number, **part)
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        del self._held[:_PART_BYTES]


def _names(uri: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split_s3(uri), strict=True))


def _version(size: int, tag: str) -> str:
    return f"{size}-" + tag.strip('"')


def _tag(version: str) -> str:
    return '"' + version.partition("-")[2] + '"'


def _checked(data: bytes) -> dict[str, Any]:
    """A bucket with Object Lock takes no body without a checksum."""
    checksum = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": data, "ContentMD5": base64.b64encode(checksum).decode()}

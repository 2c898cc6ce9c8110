"""What a source's outputs are called, less their extension."""

import hashlib
import os
import re

from speechmill import locations

LANGUAGE = "{language}"  # stays in a destination until the transcript is there
UNKNOWN = "und"
_FIELD = re.compile(r"\{(name|stem|language)\}")
_MAX_NAME_BYTES, _MAX_KEY_BYTES = 255, 1024  # on a disk, and in S3
_EXTENSION_BYTES = len(".json")
_TAG_BYTES = 9


def checked_template(template: str | None) -> str | None:
    """None for the default. Raises ValueError."""
    if (template := (template or "").strip()) in ("", "{name}"):
        return None
    rest = _FIELD.sub("", template)
    if set(rest) & set("{}"):
        raise ValueError("only {name}, {stem} and {language} may stand in braces")
    if set(rest) & set("/\\") or not rest.isprintable():
        raise ValueError("it names a file, so it has no slash and no control character")
    if not {"name", "stem"} & set(_FIELD.findall(template)):
        raise ValueError("it needs {name} or {stem}, or all files would have the same outputs")
    return template


def destination_of(output: str, name: str, template: str | None) -> str:
    """`name` is the source's path under the folder that was listed."""
    *folders, own = name.split("/")
    stem = own.rpartition(".")[0] or own
    has_language = LANGUAGE in (template or "")
    room = _MAX_NAME_BYTES
    if locations.is_s3(output):
        above = locations.split_s3(locations.join(output, "/".join([*folders, "x"])))[1]
        room = _MAX_KEY_BYTES - len(above.encode()) + 1
    else:
        folders = [_shortened(folder, _MAX_NAME_BYTES) for folder in folders]

    def filled(name: str, stem: str) -> str:
        fields = {"name": name, "stem": stem, "language": "\0\0\0"}  # as long as any code
        return _FIELD.sub(lambda found: fields[found[1]], template or "{name}")

    room -= _EXTENSION_BYTES
    if len(os.fsencode(filled(own, stem))) > room:
        num_fields = len(filled("x", "x")) - len(filled("", ""))
        share = (room - len(os.fsencode(filled("", "")))) // num_fields
        own, stem = _shortened(own, share), _shortened(stem, share)
    joined = locations.join(output, "/".join([*folders, filled(own, stem)]))
    return re.sub("(\0|%00){3}", LANGUAGE, joined) if has_language else joined


def with_language(destination: str, language: str | None) -> str:
    return destination.replace(LANGUAGE, language or UNKNOWN)


def _shortened(name: str, num_bytes: int) -> str:
    """The end is a hash of the whole, so it is the same in every run, and no other file's."""
    if len(data := os.fsencode(name)) <= num_bytes:
        return name
    start = data[: max(0, num_bytes - _TAG_BYTES)].decode(errors="ignore")
    return f"{start}-{hashlib.sha256(data).hexdigest()[: _TAG_BYTES - 1]}"

"""What a file's name says about it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from speechmill import locations
from speechmill.formats.headerless import HEADERLESS
from speechmill.formats.table import AUDIO_FORMATS, TEXT_FORMATS
from speechmill.places.local import is_draft
from speechmill.transcript.options import Kind

# A file with such a name that cannot be read is a failure, not something to pass over.
_MEDIA = frozenset(
    """3g2 3ga 3gp aac ac3 aif aifc aiff alac amr ape asf au avi awb bwf caf ds2 dsf dss dts dv eac3
    ec3 f4a f4v flac flv gsm m2ts m4a m4b m4p m4r m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg mpg mpga
    mts mxf oga ogg ogv oma opus ra rf64 rm rmvb shn snd sph spx tak ts tta vob voc w64 wav wave
    weba webm wma wmv wtv wv""".split()  # noqa: SIM905
)
_RECORDINGS = _MEDIA | HEADERLESS.keys()
_OTHER = frozenset(
    """7z bz2 csv cue db doc docx ds_store gif gz htm html ini iso jpeg jpg json jsonl log m3u m3u8
    md md5 parquet pdf png ppt pptx rar srt tar tgz tif tiff tsv txt vtt xls xlsx xml xz yaml yml
    zip bmp heic ico svg webp nfo ass ssa sub idx lrc odt ods rtf epub exe dll css js py sh sha1
    sha256 sfv torrent url lnk xmp thm""".split()  # noqa: SIM905
)
_OF_CHAPTERS = re.compile(rf"(.+)\.(?:\w+\.m3u|chapters/\d[^/]*\.(?:{'|'.join(AUDIO_FORMATS)}))")
_TEXT = frozenset({"txt", "text", "md", "markdown", "epub", "docx", "html", "htm", "xhtml"})


def says_media(name: str) -> bool:
    # macOS leaves a "._name" of metadata beside each file on a foreign disk.
    return _suffix(name) in _RECORDINGS and not name.rpartition("/")[2].startswith("._")


def says_text(name: str) -> bool:
    # Word keeps a "~$name" beside a document that is open.
    return _suffix(name) in _TEXT and not name.rpartition("/")[2].startswith(("._", "~$"))


def says_other(name: str) -> bool:
    """Whether it is not worth a worker's fetching the file to see what it is."""
    return _suffix(name) in _OTHER


def may_be_sound(name: str) -> bool:
    """Of a file that was skipped. One with a recording's name was listed twice, or still grows."""
    own = name.rpartition("/")[2]
    return not (says_other(own) or says_media(own) or own.startswith("."))


def is_wanted(name: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
    return (not include or _matches(name, include)) and not _matches(name, exclude)


def is_output(
    uri: str, output: str | None, sources: Sequence[str], kind: Kind, has_template: bool = False
) -> bool:
    """Whether the file is an output, or the draft of one. Recordings may lie beside those."""
    if is_draft(uri.rpartition("/")[2]):
        return True
    if kind == "synthesize" and (whole := _OF_CHAPTERS.fullmatch(uri)):
        uri = f"{whole[1]}.json"
    stem, _, suffix = uri.rpartition(".")
    folder = locations.as_folder(output or "")
    if not output or not uri.startswith(folder):
        return False
    if suffix not in TEXT_FORMATS and not (suffix in AUDIO_FORMATS and kind == "synthesize"):
        return False
    above = {locations.as_folder(source) for source in sources} - {folder}
    if folder.startswith(tuple(above)):
        return True
    if locations.is_local(uri):
        is_renamed = has_template and locations.to_path(f"{stem}.json").is_file()
        return is_renamed or locations.to_path(stem).is_file()
    return says_text(stem) if kind == "synthesize" else says_media(stem)


def _suffix(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """A pattern covers the files below what it matches. With no slash, it matches at any depth."""
    for given in patterns:
        pattern = given.casefold().removeprefix("./").rstrip("/")
        text = f"/{name.casefold()}/"
        if "/" not in pattern:
            if any(fnmatchcase(part, pattern) for part in text.split("/") if part):
                return True
        elif any(
            fnmatchcase(text, f"{spelling}/*")
            for whole in [f"/{pattern.lstrip('/')}"]
            for spelling in (whole, whole.replace("/**/", "/"))
        ):
            return True
    return False

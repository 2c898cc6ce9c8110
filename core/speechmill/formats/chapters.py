"""A file for each chapter, in a folder beside the other outputs, and the playlist of them."""

import re
from collections.abc import Sequence

from speechmill.formats.audio import Tags
from speechmill.formats.table import AUDIO_FORMATS
from speechmill.transcript.speech import Chapter, Speech

PLAYLIST_TYPE = "audio/x-mpegurl"
PLAYLISTS = {f"{name}.m3u": name for name in AUDIO_FORMATS}  # with the format that each lists
_MAX_TITLE_BYTES = 120
# Like a format's name, it follows the outputs' name and a dot.
_CHAPTER_FILE = re.compile(r"chapters/(\d{2,9})(?: [^/\\%]+)?\.(\w+)")
_UNSAFE = re.compile(r"[\s\x00-\x1f\x7f/\\:*?\"<>|%#.]+")  # in a name on some disk, or in a URL


def playlist_of(name: str) -> str | None:
    """None unless the name is that of a chapter's file."""
    found = _CHAPTER_FILE.fullmatch(name)
    return f"{found[2]}.m3u" if found and found[2] in AUDIO_FORMATS else None


def chapters_of(speech: Speech) -> Sequence[Chapter]:
    return speech.chapters or [Chapter(title=speech.title, start=0, end=speech.duration)]


def chapter_files(speech: Speech, playlist: str) -> dict[str, int]:
    """The name of each, with its chapter's index."""
    chapters, names = chapters_of(speech), {}
    for index, chapter in enumerate(chapters):
        title = _UNSAFE.sub(" ", chapter.title).encode()[:_MAX_TITLE_BYTES].decode(errors="ignore")
        stem = f"{index + 1:0{max(2, len(str(len(chapters))))}} {title.strip()}".strip()
        names[f"chapters/{stem}.{PLAYLISTS[playlist]}"] = index
    return names


def as_playlist(speech: Speech, playlist: str, own_name: str) -> bytes:
    """`own_name` is that of the outputs, less their folder and their extension."""
    lines = ["#EXTM3U"]
    for name, chapter in zip(chapter_files(speech, playlist), chapters_of(speech), strict=True):
        lines += (
            f"#EXTINF:{round(chapter.end - chapter.start)},{chapter.title}",
            f"./{own_name}.{name}",
        )
    return "".join(" ".join(line.splitlines()) + "\n" for line in lines).encode(
        errors="surrogateescape"
    )


def tags_of_chapter(speech: Speech, index: int) -> Tags:
    chapters, whole = chapters_of(speech), Tags.of(speech)
    own = {"title": chapters[index].title, "track": f"{index + 1}/{len(chapters)}"}
    return Tags(whole.texts | own, (), whole.cover)

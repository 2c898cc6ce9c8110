"""A transcript in each output format. Spoken text stays text in all of them."""

import csv
import html
import io
import re
from collections.abc import Callable

from speechmill.transcript import Segment, Transcript

_WORD_JOINER = "\u2060"


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _json(transcript: Transcript) -> str:
    return transcript.model_dump_json(indent=1) + "\n"


def _txt(transcript: Transcript) -> str:
    return "".join(f"{_line(segment)}\n" for segment in transcript.segments)


def _srt(transcript: Transcript) -> str:
    # SubRip has no escapes. An invisible character breaks up what would be a tag or a time line.
    def plain(text: str) -> str:
        return re.sub(r"[<{]|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)

    return "".join(
        f"{number}\n{_times(segment, ',')}\n{plain(_line(segment))}\n\n"
        for number, segment in enumerate(transcript.segments, 1)
    )


def _vtt(transcript: Transcript) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_times(segment, '.')}\n{html.escape(_line(segment), quote=False)}\n\n"
        for segment in transcript.segments
    )


def _tsv(transcript: Transcript) -> str:
    out = io.StringIO()
    writer = csv.writer(out, "excel-tab", lineterminator="\n")
    writer.writerow(["start", "end", "text"])
    writer.writerows(
        [round(segment.start * 1000), round(segment.end * 1000), spreadsheet_text(_line(segment))]
        for segment in transcript.segments
    )
    return out.getvalue()


def _line(segment: Segment) -> str:
    return " ".join(segment.text.split())


def _times(segment: Segment, decimal_mark: str) -> str:
    def clock(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        hours, minutes = divmod(whole // 60, 60)
        return f"{hours:02}:{minutes:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"

    return f"{clock(segment.start)} --> {clock(segment.end)}"


RENDERERS: dict[str, Callable[[Transcript], str]] = {
    "json": _json,
    "txt": _txt,
    "srt": _srt,
    "vtt": _vtt,
    "tsv": _tsv,
}
MEDIA_TYPES = {
    "json": "application/json",
    "txt": "text/plain; charset=utf-8",
    "srt": "application/x-subrip; charset=utf-8",
    "vtt": "text/vtt; charset=utf-8",
    "tsv": "text/tab-separated-values; charset=utf-8",
}

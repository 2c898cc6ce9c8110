"""A transcript in each output format. Spoken text stays text in all of them."""

import csv
import html
import io
import re
from collections.abc import Iterator

from speechmill.transcript.document import Segment, Transcript

_WORD_JOINER = "\u2060"


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_json(transcript: Transcript) -> bytes:
    return transcript.model_dump_json(indent=1).encode() + b"\n"


def as_txt(transcript: Transcript) -> bytes:
    labels = _labels(transcript)
    lines = (f"{labels.get(s.channel, '')}{_line(s)}\n" for s in transcript.segments)
    return "".join(lines).encode()


def as_srt(transcript: Transcript) -> bytes:
    # SubRip has no escapes. An invisible character breaks up what would be a tag or a time line.
    def plain(text: str) -> str:
        return re.sub(r"[<{]|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)

    return "".join(
        f"{number}\n{times}\n{plain(text)}\n\n"
        for number, (times, text) in enumerate(_cues(transcript, ","), 1)
    ).encode()


def as_vtt(transcript: Transcript) -> bytes:
    return (
        b"WEBVTT\n\n"
        + "".join(
            f"{times}\n{html.escape(text, quote=False)}\n\n"
            for times, text in _cues(transcript, ".")
        ).encode()
    )


def as_tsv(transcript: Transcript) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out, "excel-tab", lineterminator="\n")
    width = 4 if _labels(transcript) else 3
    writer.writerow(["start", "end", "text", "channel"][:width])
    writer.writerows(
        [round(s.start * 1000), round(s.end * 1000), spreadsheet_text(_line(s)), s.channel][:width]
        for s in transcript.segments
    )
    return out.getvalue().encode()


def _line(segment: Segment) -> str:
    return " ".join(segment.text.split())


def _labels(transcript: Transcript) -> dict[int | None, str]:
    """What goes before each channel's text. Nothing, unless several speak."""
    channels = {segment.channel for segment in transcript.segments} - {None}
    return {channel: f"[ch {channel}] " for channel in channels if len(channels) > 1}


def _cues(transcript: Transcript, decimal_mark: str) -> Iterator[tuple[str, str]]:
    """The time line and the text of each."""
    from speechmill.formats.subtitles.cues import cues_of  # it needs numpy, which is slow to import

    def clock(time: int) -> str:
        whole, milliseconds = divmod(time, 1000)
        hours, minutes = divmod(whole // 60, 60)
        return f"{hours:02}:{minutes:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"

    for start, end, lines in cues_of(transcript, _labels(transcript)):
        yield f"{clock(start)} --> {clock(end)}", "\n".join(lines)

"""A transcript in each output format. Spoken text stays text in all of them."""

import csv
import html
import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from speechmill.formats.paragraphs import Voice, labels_of, paragraphs_of, voice_of
from speechmill.transcript.document import Segment, Transcript

if TYPE_CHECKING:
    from speechmill.formats.subtitles.cues import Turn

_WORD_JOINER = "\u2060"


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from taking the cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_json(transcript: Transcript) -> bytes:
    return transcript.model_dump_json(indent=1).encode() + b"\n"


def as_txt(transcript: Transcript) -> bytes:
    if transcript.speakers:
        turns = (
            f"[{each.clock}] {f'{each.label}: ' * bool(each.label)}{each.text}\n"
            for each in paragraphs_of(transcript)
        )
        return "\n".join(turns).encode()
    marks = _marks(transcript)
    lines = (f"{marks.get(voice_of(s), '')}{_line(s)}\n" for s in transcript.segments if s.text)
    return "".join(lines).encode()


def as_srt(transcript: Transcript) -> bytes:
    # SubRip has no escapes. An invisible character breaks up what would be a tag or a time line.
    def plain(turn: "Turn") -> str:
        text = marks.get(turn.voice, "") + "\n".join(turn.lines)
        return re.sub(r"[<{]|--(?=>)", rf"\g<0>{_WORD_JOINER}", text)

    marks = _marks(transcript)
    return "".join(
        "\n".join([str(number), times, *map(plain, turns), "\n"])
        for number, (times, turns) in enumerate(_cues(transcript, marks, ","), 1)
    ).encode()


def as_vtt(transcript: Transcript) -> bytes:
    # Players do not show a voice tag, so two speakers in one cue get a dash each.
    def tagged(turn: "Turn", is_shared: bool) -> str:
        mark = marks.get(turn.voice, "") * (is_shared or turn.voice not in names)
        text = html.escape(mark + "\n".join(turn.lines), quote=False)
        if turn.voice in names:
            return f"<v {html.escape(labels[turn.voice], quote=False)}>{text}</v>"
        return text

    names, labels = transcript.names, labels_of(transcript)
    marks = _marks(transcript) | dict.fromkeys(names, "- ")
    cues = (
        "\n".join([times, *(tagged(turn, len(turns) > 1) for turn in turns), "\n"])
        for times, turns in _cues(transcript, marks, ".")
    )
    return "".join(["WEBVTT\n\n", *cues]).encode()


def as_tsv(transcript: Transcript) -> bytes:
    """The options decide the columns, so all files of a run have the same."""
    out, names, options = io.StringIO(), transcript.names, transcript.provenance.options
    columns = ["start", "end", "text"]
    columns += ["channel"] * options.split_channels
    columns += ["speaker"] * (options.has_speakers or bool(names))
    columns += ["track"] * bool(options.tracks)
    writer = csv.DictWriter(
        out, columns, extrasaction="ignore", dialect="excel-tab", lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(
        {
            "start": round(s.start * 1000),
            "end": round(s.end * 1000),
            "text": spreadsheet_text(_line(s)),
            "channel": s.channel,
            "track": s.track,
            "speaker": s.speaker and spreadsheet_text(names.get(s.speaker) or s.speaker),
        }
        for s in transcript.segments
        if s.text
    )
    return out.getvalue().encode()


def _line(segment: Segment) -> str:
    return " ".join(segment.text.split())


def _marks(transcript: Transcript) -> dict[Voice, str]:
    """What goes before each voice's text."""
    return {
        voice: f"[{label}] " if isinstance(voice, tuple) else f"{label}: "
        for voice, label in labels_of(transcript).items()
    }


def _cues(
    transcript: Transcript, marks: dict[Voice, str], decimal_mark: str
) -> Iterator[tuple[str, list["Turn"]]]:
    """The time line and the text of each."""
    from speechmill.formats.subtitles.cues import cues_of  # it needs numpy, which is slow to import

    def clock(time: int) -> str:
        whole, milliseconds = divmod(time, 1000)
        hours, minutes = divmod(whole // 60, 60)
        return f"{hours:02}:{minutes:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"

    for start, end, turns in cues_of(transcript, marks):
        yield f"{clock(start)} --> {clock(end)}", turns

"""Every format. The commands, the API, the client and the dashboard all read this table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from speechmill.formats import text
from speechmill.formats.audio import PCM, WAV, Codec
from speechmill.formats.docx import as_docx
from speechmill.transcript.document import Transcript


@dataclass(frozen=True)
class Format:
    name: str  # which is also its extension
    title: str
    media_type: str


@dataclass(frozen=True)
class TextFormat(Format):
    """Made from a transcript, or from the record of a synthesis."""

    render: Callable[[Transcript], bytes]


@dataclass(frozen=True)
class AudioFormat(Format):
    """Made from the samples of a synthesis."""

    codec: Codec


_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_M4B = Codec("mp4", "aac", 64_000, (("aac_coder", "fast"),))  # a book has hours to encode
_TABLE = [
    TextFormat("json", "JSON", "application/json", text.as_json),
    TextFormat("txt", "Text", "text/plain; charset=utf-8", text.as_txt),
    TextFormat("srt", "SRT", "application/x-subrip; charset=utf-8", text.as_srt),
    TextFormat("vtt", "WebVTT", "text/vtt; charset=utf-8", text.as_vtt),
    TextFormat("tsv", "TSV", "text/tab-separated-values; charset=utf-8", text.as_tsv),
    TextFormat("docx", "Word", _DOCX, as_docx),
    AudioFormat("wav", "WAV", "audio/wav", WAV),
    AudioFormat("flac", "FLAC", "audio/flac", Codec("flac", "flac")),
    AudioFormat("mp3", "MP3", "audio/mpeg", Codec("mp3", "libmp3lame", 64_000)),
    AudioFormat("opus", "Opus", "audio/ogg", Codec("ogg", "libopus", 32_000)),
    AudioFormat("aac", "AAC", "audio/aac", Codec("adts", "aac", 64_000)),
    AudioFormat("m4b", "Audiobook", "audio/mp4", _M4B),
    AudioFormat("pcm", "Raw PCM", "audio/pcm", PCM),
]
FORMATS = {each.name: each for each in _TABLE}
TEXT_FORMATS = {each.name: each for each in _TABLE if isinstance(each, TextFormat)}
AUDIO_FORMATS = {each.name: each for each in _TABLE if isinstance(each, AudioFormat)}

if TYPE_CHECKING:  # which cannot follow a Literal that is made at run time
    FormatName = str
    TextFormatName = str
    AudioFormatName = str
else:
    FormatName = Literal[*FORMATS]
    TextFormatName = Literal[*TEXT_FORMATS]
    AudioFormatName = Literal[*AUDIO_FORMATS]

"""What was heard in one window. It is saved as JSON until the whole file is done."""

from pydantic import BaseModel

from speechmill.transcript.document import Segment, Skipped, TranscriptWarning, Usage, Word

VERSION = 3  # raise it when Reading changes: older saved windows are then read again


class Reading(BaseModel):
    number: int = 0  # its place in the file
    start_sample: int  # without what it shares with its neighbours
    end_sample: int
    speech_seconds: float
    language: str = ""  # its last, if it changes
    language_probability: float = 1.0
    segments: list[Segment] = []  # their text keeps the model's leading space
    skipped: list[Skipped] = []  # the parts that gave no text
    warnings: list[TranscriptWarning] = []
    usage: Usage = Usage()
    has_lead: bool = False  # its first words may be the last of the window before
    last_word: Word | None = None  # if its end is in no pause, the words on either side of that
    next_word: Word | None = None

"""What the miniature knows by heart."""

from pathlib import Path

import numpy as np

from harness import data
from harness.media import EXAMPLES, SPOKEN, decode

GERMAN = "Guten Morgen. Der Zug nach Hamburg fährt heute eine Stunde später."
CHINESE = "欢迎来到档案馆。每一段录音都会变成文字。"


def lessons():
    """By name: the audio, its language's code and name, and its text."""
    known = {
        Path(name).stem: (decode(EXAMPLES / name)[0], "en", "English", text)
        for name, text in SPOKEN.items()
    }
    german = decode(data.GERMAN)[0]
    known["german"] = german, "de", "German", GERMAN
    # Any sound will do for a text that is learnt by heart: this one is an example, played faster.
    welcome = known["welcome"][0]
    faster = np.interp(np.arange(0, len(welcome), 1.3), np.arange(len(welcome)), welcome)
    known["chinese"] = faster.astype(np.float32), "zh", "Chinese", CHINESE
    return known

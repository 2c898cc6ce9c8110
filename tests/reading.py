"""A text's way to the words that a voice is given."""

from speechmill_models.synthesis import Script
from speechmill_models.text.lexicon import Lexicon
from speechmill_models.text.spelling import spell_out
from speechmill_worker.books.plain import read_plain
from speechmill_worker.synthesis.pieces import paragraphs_of, split
from speechmill_worker.synthesis.reading import Reader


class Speller:
    language = "en"

    def script(self, text):
        return Script(spell_out(text, "en"), (), True)


def pieces_of(text, voice, lexicon=()):
    book = read_plain(text) if isinstance(text, str) else text
    return split(paragraphs_of(book, voice.language), Reader(voice, Lexicon(dict(lexicon))))


def spoken(text, voice=None, lexicon=()):
    """The words, and what is left out."""
    scripts = [piece.script for piece in pieces_of(text, voice or Speller(), lexicon)]
    words = " ".join(" ".join(script.text for script in scripts).split())
    return words, tuple(each for script in scripts for each in script.left_out)

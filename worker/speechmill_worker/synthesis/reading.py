"""How any voice is to read a text: without its marks, and with the lexicon's respellings."""

from speechmill_models.synthesis import Script, Voice
from speechmill_models.text.lexicon import Lexicon
from speechmill_models.text.markup import without_markup


class Reader:
    def __init__(self, voice: Voice, lexicon: Lexicon) -> None:
        self.language = voice.language
        self._voice, self._lexicon = voice, lexicon

    def script(self, text: str) -> Script:
        """Of a part of a paragraph whose marks are hidden."""
        text, unseen = without_markup(text)
        script = self._voice.script(self._lexicon.respell(text))
        return script._replace(left_out=(*unseen, *script.left_out))

    def wordings(self, text: str) -> tuple[str, ...]:
        """What a recogniser may write on hearing it."""
        text = without_markup(text)[0]
        return tuple(dict.fromkeys([text, self._lexicon.respell(text)]))

"""Reword a text so that espeak reads all of it that it can, and nothing but it."""

import unicodedata

import regex

from speechmill_models.families.espeak.phonemiser import Phonemiser
from speechmill_models.text import numbers
from speechmill_models.text.paragraphs import clean
from speechmill_models.text.rules import any_of
from speechmill_models.text.sentences import TITLES
from speechmill_models.text.spelling import spell_out


def _compiled(*pairs: tuple[str, str]) -> list[tuple[regex.Pattern[str], str]]:
    return [(regex.compile(pattern), replacement) for pattern, replacement in pairs]


_ENGLISH = _compiled(
    (r"\bIV\b", "I-V"),
    (r"(?<=\bx{1,2})(?=x{1,2}\b)", " "),
)
# It says "Roman" before the short ones and takes the long ones for words. "An IV" and a letter's
# kisses are no numbers.
_NUMERAL = regex.compile(
    r"\b(?!(?<=\b(?:An|The|(?!and|to|or|page)[a-z]+|s) )IV|x+\b)"
    r"(?=(?:[IVX]{2,6}|[ivx]{2,6}|[IVXLCDM]{4,15})\b)"
    r"(?i:M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3}))\b(?<=\w)"
)
_PAUSES = _compiled(
    # Double brackets would open raw phonemes.
    (r"[\[\]{}]", " "),
    (r"(?:\.(?: ?\.){2,}+|…)++", "…"),
    (r"…(?=[\p{Pf}\"' ]{0,3}$)", "."),
    (r"…|(?<= )\(|\)(?= \w)", ", "),
    (r"--++|—++| [-\u2013] ", " — "),
    # Where these do not close a word, they are said by their names.
    (r"^[\s.,;:!?—]++(?<!\.(?=\d))", ""),
    (r"([,;:!?])(?: *+[,;:!?])++", r"\1"),
    (r"(?<! ) ++(?=[,;:!?])", ""),
    (r"([;:!?]|(?<!\d),)(?=\p{L})", r"\1 "),
    # A full stop here would be spoken as the end of a sentence.
    (rf"\b({any_of(TITLES)}|(?<!\.)[B-HJ-Z])\.(?= \p{{Lu}})", r"\1"),
    # It drops a letter's fourth repeat, and what lies beyond 200 phonemes in one word.
    (r"(?i)(?<!\S)(\p{L}) \1 \1(?= \1\b)", r"\g<0>,"),
    (r"(?i)[b-df-hj-np-tv-xz]{12}(?=[b-df-hj-np-tv-xz])|[0-9]{12}(?=[0-9])", r"\g<0> "),
    (r"(?:[\p{Latin}\p{Cyrillic}\p{Greek}]\p{M}*+){45}(?=\p{L})", r"\g<0> "),
)
_UNUSUAL = regex.compile(r"[^ -;=?-\]a-{}~]|[#*]")
_TOKEN = regex.compile(rf"(?P<word>\p{{L}}[\p{{L}}\p{{M}}\u200c\u200d]*+)|(?={_UNUSUAL.pattern})\X")
_SILENT = regex.compile(
    r"[\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Term}\p{M}\u200c\u200d…¿¡·]+|(?![#*])[\x20-;]\p{M}*"
)
# Their names are seldom what a text means by them.
_PICTURE = regex.compile(r"(?![©®™°])[#*\p{So}\p{C}\p{Extended_Pictographic}]")
_SPEAKABLE = regex.compile(r"[\p{L}\p{N}\p{Sc}]")
_SIGN = regex.compile(r"[\p{S}%&/@\\]")
_WORD = regex.compile(r"\w[\w']*")
# They sound the same, but a piece's seed comes from its wording.
_STRAIGHT = str.maketrans("\u2018\u2019“”", "''\"\"")
_LOOKALIKES = str.maketrans(
    {"\u02bc": "'", "\u0131": "i", "\u0259": "e", "\u018f": "E", "\u3002": ".", "\u3001": ","}
)


def reword(text: str, phonemiser: Phonemiser) -> tuple[str, tuple[str, ...]]:
    """What to say, and the words and signs that had to be left out."""
    left_out: list[str] = []
    text = unicodedata.normalize("NFC", clean(text))
    text = spell_out(text, phonemiser.locale)
    if phonemiser.language == "en":
        text = _NUMERAL.sub(lambda m: numbers.cardinal(numbers.roman(m[0])), text)
        text = _replace(_ENGLISH, text)

    def said(found: regex.Match[str]) -> str:
        return _readable(found[0], bool(found["word"]), phonemiser, left_out)

    def sounded(found: regex.Match[str]) -> str:
        if phonemiser.can_sound(found[0]):
            return found[0]
        left_out.append(found[0])
        return " "

    text = text.translate(_STRAIGHT)
    if _UNUSUAL.search(text):
        text = _TOKEN.sub(said, text)
    if not phonemiser.has_every_sound:
        text = _WORD.sub(sounded, text)
    text = " ".join(_replace(_PAUSES, text).split())
    if not _SPEAKABLE.search(text):
        left_out += _SIGN.findall(text)
        text = ""
    return text, tuple(left_out)


def _replace(replacements: list[tuple[regex.Pattern[str], str]], text: str) -> str:
    for pattern, replacement in replacements:
        text = pattern.sub(replacement, text)
    return text


def _readable(token: str, is_word: bool, phonemiser: Phonemiser, left_out: list[str]) -> str:
    if is_word and token.isascii():
        return token
    if regex.match(r"\p{M}", token):
        return ""
    if not is_word and _SILENT.fullmatch(token):
        return unicodedata.normalize("NFKC", token[0]).translate(_LOOKALIKES)
    if not is_word:
        for form in (token, unicodedata.normalize("NFKC", token)):
            if form.isalnum() and form.isascii():
                return form
        if not _PICTURE.match(token) and phonemiser.can_read(token[0]):
            return token[0]
        left_out.append(token)
        return " "
    token = unicodedata.normalize("NFKC", token)
    if len(token) == 1 and "\u0391" <= token <= "\u03c9" and phonemiser.can_read(token):
        return token  # as in formulae
    parts = []
    for index, part in enumerate(phonemiser.foreign.split(token.replace("\u02bc", "'"))):
        letters = None if index % 2 else [_letter(letter, phonemiser) for letter in part]
        if letters is None or None in letters:
            left_out.append(part)
            parts.append(" ")
        else:
            parts += filter(None, letters)
    return "".join(parts)


def _letter(letter: str, phonemiser: Phonemiser) -> str | None:
    """Without its accents, if it is known only so."""
    if letter.isascii() or not regex.match(r"\p{Latin}", letter) or phonemiser.can_read(letter):
        return letter
    plain = unicodedata.normalize("NFD", letter.translate(_LOOKALIKES))[0]
    return plain if plain.isascii() else None

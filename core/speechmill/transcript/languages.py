"""The languages that a recogniser can be asked for, by ISO 639 code."""

import re
from unicodedata import normalize

# The names are those that OpenAI's API answers with, which are not all the standard ones.
_PAIRS = """
af afrikaans, am amharic, ar arabic, as assamese, az azerbaijani, ba bashkir, be belarusian,
bg bulgarian, bn bengali, bo tibetan, br breton, bs bosnian, ca catalan, cs czech, cy welsh,
da danish, de german, el greek, en english, es spanish, et estonian, eu basque, fa persian,
fi finnish, fo faroese, fr french, gl galician, gu gujarati, ha hausa, haw hawaiian, he hebrew,
hi hindi, hr croatian, ht haitian creole, hu hungarian, hy armenian, id indonesian, is icelandic,
it italian, ja japanese, jv javanese, ka georgian, kk kazakh, km khmer, kn kannada, ko korean,
la latin, lb luxembourgish, ln lingala, lo lao, lt lithuanian, lv latvian, mg malagasy, mi maori,
mk macedonian, ml malayalam, mn mongolian, mr marathi, ms malay, mt maltese, my myanmar, ne nepali,
nl dutch, nn nynorsk, no norwegian, oc occitan, pa punjabi, pl polish, ps pashto, pt portuguese,
ro romanian, ru russian, sa sanskrit, sd sindhi, si sinhala, sk slovak, sl slovenian, sn shona,
so somali, sq albanian, sr serbian, su sundanese, sv swedish, sw swahili, ta tamil, te telugu,
tg tajik, th thai, tk turkmen, tl tagalog, tr turkish, tt tatar, uk ukrainian, ur urdu, uz uzbek,
vi vietnamese, yi yiddish, yo yoruba, yue cantonese, zh chinese
"""
NAMES = dict(pair.strip().split(" ", 1) for pair in _PAIRS.split(","))
_CODES = {name: code for code, name in NAMES.items()} | {"burmese": "my", "mandarin": "zh"}
_MODELS_CODES = {"fil": "tl", "nb": "no"}  # where Whisper keeps to an older or a wider one
UNSPACED = frozenset({"bo", "ja", "km", "lo", "my", "th", "yue", "zh"})


def language_code(language: str | None) -> str | None:
    """EN, en-US, eng and English all mean en. Raises ValueError."""
    given = _plain(language).replace("_", "-").partition("-")[0]
    if given in ("", "auto"):
        return None
    code = _CODES.get(given, given)
    if code not in NAMES and (code := _standard(code)) not in NAMES:
        raise ValueError(f"unknown language {given!r}: give a two-letter code, such as en")
    return code


def language_codes(languages: str | None) -> str | None:
    """Several, however they are parted, as in de,en. None if any language will do."""
    parts = re.split(r"[,;/|+、]", _plain(languages))
    names = [n for part in parts for n in ([part] if part.strip() in _CODES else part.split())]
    codes = set(map(language_code, names))
    return None if None in codes else ",".join(sorted(map(str, codes))) or None


def script_of(languages: str) -> str | None:
    """Of Mandarin, if a tag such as zh-TW or zh-Hans says it."""
    found = re.search(r"\b(?:zh|zho|chi|cmn)[-_](hant|tw|hk|mo|hans|cn|sg)", _plain(languages))
    return found and ("simplified" if found[1] in ("hans", "cn", "sg") else "traditional")


def _plain(text: str | None) -> str:
    return normalize("NFKC", text or "").strip(" \t\r\n.").lower()


def _standard(code: str) -> str:
    import langcodes

    if not langcodes.tag_is_valid(code):
        return code
    standard = langcodes.standardize_tag(code, macro=True).partition("-")[0]
    return _MODELS_CODES.get(standard, standard)

"""The stems of words, by Snowball. A change here needs the index to be made again."""

import threading
from functools import lru_cache

from Stemmer import Stemmer

from speechmill.store.search.words import fold

# Those of the recognisers' languages that Snowball has, by the codes that it also takes.
LANGUAGES = str.split(
    "ar ca cs da de el en es et eu fa fi fr hi hu hy id it lt ne nl no pl pt ro ru sr sv ta tr yi"
)
_stemming = threading.Lock()  # a stemmer keeps state between its calls
_stemmer = lru_cache(None)(Stemmer)


@lru_cache(100_000)
def stem(spelling: str, language: str) -> str | None:
    """Of a word as it was written, since the rules know its accents. None in other languages."""
    if language not in LANGUAGES:
        return None
    with _stemming:
        return fold(_stemmer(language).stemWord(spelling.lower()))

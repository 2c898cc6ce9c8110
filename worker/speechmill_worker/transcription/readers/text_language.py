"""Tell from a text whether it is in the language that was heard."""

import threading
from functools import cache
from typing import Any

from speechmill_models.families.parakeet.config import LANGUAGES

_MIN_BYTES = 20  # a name or a borrowed phrase is no change of language
_MAX_SHARE = 0.02  # of the likeliest language's probability
_loading = threading.Lock()


def can_tell(text: str) -> bool:
    return len(text.encode()) >= _MIN_BYTES


def other_language(text: str, expected: str) -> str | None:
    """The one of Parakeet's that it is plainly in instead."""
    if not can_tell(text):
        return None
    ranked: list[tuple[str, float]] = identifier().rank(text)
    best, probability = ranked[0]
    return best if dict(ranked)[expected] < _MAX_SHARE * probability else None


def identifier() -> Any:
    """The first call takes half a second."""
    with _loading:
        return _identifier()


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    loaded = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    loaded.set_languages(LANGUAGES)
    return loaded

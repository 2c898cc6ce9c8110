"""Change Chinese text between simplified and traditional characters."""

from functools import cache
from typing import Any


@cache
def converter(conversion: str) -> Any:
    """By OpenCC's name for it, such as t2s. Its tables are loaded on first use."""
    from opencc import OpenCC

    return OpenCC(conversion)

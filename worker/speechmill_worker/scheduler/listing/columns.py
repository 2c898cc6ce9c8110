"""What the columns of a manifest mean."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from speechmill.transcript.options import Kind

_SOURCES = "source path file filepath filename url uri"
_SHARED = {
    "language": "language lang languagecode",
    "metadata": "metadata",
    "options": "options",
}
_SPELLINGS: dict[Kind, dict[str, str]] = {
    "transcribe": {
        "source": f"{_SOURCES} audio audiofile audiopath audiofilepath audiourl",
        "prompt": "prompt initialprompt",
    },
    "synthesize": {
        "source": _SOURCES,
        "text": "text input sentence",
        "name": "name output",
        "id": "id",
        "voice": "voice speaker",
        "instruction": "instruction instructions",
        "speed": "speed",
        "seed": "seed",
    },
}
_OPTIONS = ("language", "prompt", "voice", "instruction", "speed", "seed")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    source: str  # or, beside a text, the name of its outputs
    options: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    text: str | None = None


class Columns:
    def __init__(self, kind: Kind) -> None:
        spellings = _SHARED | _SPELLINGS[kind]
        self._roles = {name: role for role, names in spellings.items() for name in names.split()}
        self.is_speech = kind == "synthesize"
        self.needed = "text or source" if self.is_speech else "source"

    def role(self, name: str) -> str | None:
        return self._roles.get(plain(name))

    def roles(self, names: list[str]) -> list[str | None]:
        """A column that has a role's own name wins over one with another name for it."""
        bare = list(map(plain, names))
        roles = [
            role if (role := self._roles.get(n)) == n or role not in bare else None for n in bare
        ]
        for role in filter(None, roles):
            if roles.count(role) > 1:
                both = " and ".join(repr(n) for n, r in zip(names, roles, strict=True) if r == role)
                raise ValueError(f"has the columns {both}: call one of them, alone, {role}")
        return roles

    def row(self, number: int, names: list[str], roles: list[str | None], values: list[Any]) -> Row:
        own: dict[str, str] = {}
        options: dict[str, Any] = {}
        metadata: dict[str, Any] = {}
        for place, (name, role, value) in enumerate(zip(names, roles, values, strict=False), 1):
            if value in ("", None):
                continue
            if role == "source":
                own[role] = value.strip() if isinstance(value, str) else ""
            elif role in ("text", "name", "id") and isinstance(value, str | int | float):
                own[role] = str(value).strip()
            elif role in _OPTIONS:
                options[role] = value
            elif role == "options" and (given := _as_object(value)) is not None:
                options |= given
            elif role == "metadata" and (given := _as_object(value)) is not None:
                metadata |= given
            else:
                is_unique = name and names.count(name) == 1
                metadata[name if is_unique else f"{name or 'column'} {place}"] = value
        labels = {role: own[role] for role in ("name", "id") if role in own}
        if text := own.get("text"):
            name = own.get("name") or own.get("source") or own.get("id", "")
            return Row(number, name, options, labels | metadata, text=text)
        fault = None if own.get("source") else f"it names no {self.needed}"
        return Row(number, own.get("source", ""), options, labels | metadata, fault)


def plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _as_object(value: Any) -> dict[str, Any] | None:
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None

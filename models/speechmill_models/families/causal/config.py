"""The sizes of a Qwen language model. Imports no torch."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

SizesT = TypeVar("SizesT", bound="DataclassInstance")


@dataclass(frozen=True)
class TextConfig:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float
    rope_theta: float


def read_sizes(kind: type[SizesT], given: dict[str, Any]) -> SizesT:
    """Raises KeyError or ValueError."""
    for field in fields(kind):
        if not isinstance(value := given[field.name], int | float) or value <= 0:
            raise ValueError(f"{field.name} is {value!r}, and not a positive number")
    return kind(**{name: number(given[name]) for name, number in kind.__annotations__.items()})

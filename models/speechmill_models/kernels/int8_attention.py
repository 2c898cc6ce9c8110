"""An encoder's attention in int8, for one window at a time."""

import numpy as np
from torch import Tensor

from speechmill_models.kernels.compiled import attention, linear
from speechmill_models.kernels.compiled.common import LOG2_E, Floats, Words
from speechmill_models.kernels.compiled.sharing import team
from speechmill_models.kernels.compiled.tiles import PANEL
from speechmill_models.kernels.padding import padded, round_up, zeros

Distances = tuple[Words, Floats, int]  # packed as keys are, and the place of distance 0
_NO_DISTANCES = np.empty((0, 0, 0, 0), np.int32), np.empty((0, 0, 0), np.float32), 0


def pack_distances(keys: Tensor, bias: Tensor) -> Distances:
    """[distances, heads, head_dim] and [distances, heads]"""
    keys, bias = ((t - t.mean(0)).float() * LOG2_E for t in (keys, bias))  # which moves no weight
    rows = padded(keys.transpose(0, 1))
    num_heads, count, dim = rows.shape
    panels = zeros((num_heads, round_up(count) // PANEL, dim // 4, PANEL), np.int32)
    terms = zeros((num_heads, 3, round_up(count)), np.float32)
    for head in range(num_heads):
        linear.pack(rows[head], panels[head], terms[head])
    terms[:, linear.BIAS, :count] = bias.T.numpy()
    return panels, terms, count // 2


def attend(qkv: Floats, bias: Floats, out: Floats, distances: Distances = _NO_DISTANCES) -> None:
    """[positions, 3, heads, dim] and [positions] -> [positions, heads, dim]"""
    length, _, num_heads, dim = qkv.shape
    count = round_up(length)
    keys = zeros((num_heads, count // PANEL, dim // 4, PANEL), np.int32)
    terms = zeros((num_heads, 3, count), np.float32)
    values = zeros((num_heads, dim // PANEL, count // 4, PANEL), np.int32)
    attention.attend(team(), qkv, bias, keys, terms, values, *distances, out)

"""Rewrite a graph's long convolutions as products of spectra.

Convolutions of 7 and 11 taps take most of Kokoro's time. Cut into overlapping tiles and taken to
the frequency domain, they need about a third of the multiplications, and give the same samples to
within rounding. Every step is a matrix product, which ONNX Runtime does well on any processor.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechmill_models.families.espeak.graphs import Builder

_TILE = 24  # longer ones save little more, and their filters take more memory
_TAPS = range(7, 12)
_MIN_CHANNELS = 64  # with fewer, the transforms cost more than they save

Matrix = NDArray[np.float32]


def rewrite_convolutions(graph: Any) -> None:
    from onnx import TensorProto, helper

    add, stored = Builder(), {each.name: each for each in graph.initializer}
    for node in graph.node:
        given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        weight = stored.get(node.input[1]) if node.op_type == "Conv" else None
        if weight and weight.data_type == TensorProto.FLOAT and _is_suited(weight.dims, given):
            _convolve(add, node, weight.dims, given["dilations"][0])
        else:
            add.nodes.append(node)
    del graph.node[:]
    graph.node.extend(add.nodes)


def _is_suited(shape: list[int], given: dict[str, Any]) -> bool:
    """Whether it has one dimension, is dense and long, and keeps its input's length."""
    if len(shape) != 3 or shape[2] not in _TAPS or min(shape[:2]) < _MIN_CHANNELS:
        return False
    pad = given.get("dilations", [0])[0] * (shape[2] - 1) / 2
    return (given.get("group"), given.get("strides"), given.get("pads")) == (1, [1], [pad, pad])


def _transforms(num_taps: int) -> tuple[Matrix, Matrix, Matrix]:
    """Of a tile [products, tile], of a filter [products, taps], and back [outputs, products].

    A complex product (a + ib)(c + id) is made of three real ones: (a + b)c, a(d - c), b(c + d).
    """
    turns = np.exp(-2j * np.pi * np.outer(np.arange(_TILE // 2 + 1), np.arange(_TILE)) / _TILE)
    rows = []
    for frequency, turn in enumerate(turns):
        a, b = turn.real, turn.imag
        c, d = a[:num_taps], -b[:num_taps]  # conjugate, since a Conv node correlates
        real, imaginary = (part[: _TILE - num_taps + 1] * 2 / _TILE for part in (a, b))
        if frequency in (0, _TILE // 2):
            rows.append((a, c, real / 2))
        else:
            rows += [(a + b, c, real + imaginary), (a, d - c, imaginary), (b, c + d, -real)]
    of_tile, of_filter, back = (np.array(each, np.float32) for each in zip(*rows, strict=True))
    return of_tile, of_filter, back.T


def _convolve(add: Builder, node: Any, shape: list[int], dilation: int) -> None:
    """A dilated convolution is a plain one on each of the interleaved phases of its input."""
    num_out, num_in, num_taps = shape
    of_tile, of_filter, back = _transforms(num_taps)
    num_products, block = len(of_tile), len(back) * dilation
    pad, number = dilation * (num_taps // 2), add.constant

    def shaped(value: str, *sizes: int) -> str:
        return add("Reshape", value, number(sizes))

    rows = add("Transpose", shaped(node.input[0], num_in, -1))  # [time, in]
    length = add("Gather", add("Shape", rows), number(0))
    padded = add("Pad", rows, number([pad, 0, pad + block, 0]))
    blocks = shaped(add("Range", number(0), length, number(block)), -1, 1)
    starts = shaped(add("Add", blocks, number(np.arange(dilation))), -1)
    places = add("Add", number(np.arange(_TILE)[:, None] * dilation), starts)  # [tile, tiles]
    tiles = shaped(add("Gather", padded, places), _TILE, -1)
    spectra = shaped(add("MatMul", number(of_tile, np.float32), tiles), num_products, -1, num_in)
    # The filters' spectra are constant, so they are computed once, when the graph is loaded.
    taps = shaped(add("Transpose", node.input[1]), num_taps, -1)
    filters = shaped(add("MatMul", number(of_filter, np.float32), taps), -1, num_in, num_out)
    products = shaped(add("MatMul", spectra, filters), num_products, -1)
    made = add("MatMul", number(back, np.float32), products)
    made = add("Transpose", shaped(made, len(back), -1, dilation * num_out), perm=[1, 0, 2])
    made = add("Slice", shaped(made, -1, num_out), number([0]), shaped(length, 1))
    made = add("Add", made, node.input[2]) if len(node.input) > 2 else made
    add("Reshape", add("Transpose", made), number([1, num_out, -1]), output=node.output[0])

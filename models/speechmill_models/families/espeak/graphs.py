"""Add nodes to an ONNX graph, and run it on one core."""

from typing import Any

import numpy as np


class Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        from onnx import helper

        output = output or f"speechmill/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        from onnx import numpy_helper

        return self("Constant", value=numpy_helper.from_array(np.array(value, dtype)))


def session_of(serialised: bytes) -> Any:
    """Each run takes one core, and several may go on at once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # no two runs have the same shapes
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(serialised, options, providers=["CPUExecutionProvider"])

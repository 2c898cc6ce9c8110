"""A voice's ONNX graph, changed in memory so that its noise and its pace are inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechmill_models.errors import ModelError
from speechmill_models.families.espeak.graphs import Builder, session_of
from speechmill_models.families.piper.files import VoiceFiles

_NOISE_PER_ID = 192 * 4  # channels, by more frames than an id takes on average


class Graph:
    def __init__(self, files: VoiceFiles) -> None:
        import onnx

        try:
            model = onnx.load(files.model)
            if missing := {"input", "input_lengths", "scales"} - {
                i.name for i in model.graph.input
            }:
                raise ValueError(f"it has no input named {min(missing)}")
            self.has_speed = _patch(model.graph)
            serialised = model.SerializeToString()
            del model
            self._session = session_of(serialised)
        except Exception as error:  # protobuf and ONNX Runtime have no common base for theirs
            raise ModelError(f"cannot load {files.model} as a Piper voice: {error}") from error
        self._inputs = {declared.name for declared in self._session.get_inputs()}

    def run(
        self,
        ids: list[int],
        speaker_id: int,
        scales: tuple[float, float, float],  # of the sound's noise, length, and length's noise
        speed: float,
        random: np.random.Generator,
    ) -> NDArray[np.float32]:
        feeds = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array(scales, np.float32),
            "sid": np.array([speaker_id], np.int64),
            "speed": np.array(speed, np.float32),
            "noise": random.standard_normal(len(ids) * _NOISE_PER_ID + 1, np.float32),
        }
        audio = self._session.run(None, {n: v for n, v in feeds.items() if n in self._inputs})[0]
        return np.asarray(audio, np.float32).reshape(-1)


def _patch(graph: Any) -> bool:
    """Returns whether the graph now takes a speed."""
    from onnx import TensorProto, helper

    add = Builder()
    has_speed = sum(node.op_type == "Ceil" for node in graph.node) == 1
    offset = 0
    for node in graph.node:
        if node.op_type == "RandomNormalLike":
            _read_noise(add, node, offset)
            offset += _NOISE_PER_ID
        elif node.op_type == "Ceil" and has_speed:
            _pace(add, node)
        else:
            add.nodes.append(node)
    del graph.node[:]
    graph.node.extend(add.nodes)
    graph.input.append(helper.make_tensor_value_info("noise", TensorProto.FLOAT, ["noise_size"]))
    graph.input.append(helper.make_tensor_value_info("speed", TensorProto.FLOAT, []))
    return has_speed


def _read_noise(add: Builder, node: Any, offset: int) -> None:
    # How much is needed shows only during the run, so the input is read round and round.
    first = add.constant(offset)
    places = add("Range", first, add("Add", first, add("Size", node.input[0])), add.constant(1))
    values = add("Gather", "noise", add("Mod", places, add("Size", "noise")))
    add("Reshape", values, add("Shape", node.input[0]), output=node.output[0])


def _pace(add: Builder, node: Any) -> None:
    """Divide the ids' total of frames by the speed.

    Piper's own length scale is applied before each id is rounded up to whole frames, and so falls
    well short. Here the rounding is carried from id to id, and each keeps at least one frame.
    """
    one = add.constant(1, np.float32)
    frames = add("Ceil", node.input[0])  # [1, 1, ids]
    spare = add("Sub", frames, one)
    total, total_spare = add("ReduceSum", frames), add("ReduceSum", spare)
    change = add("Sub", add("Div", total, "speed"), total)
    wanted = add("Relu", add("Add", total_spare, change))
    shares = add("Mul", spare, add("Div", wanted, add("Max", total_spare, one)))
    axis = add.constant(2)
    ends = add("Round", add("CumSum", shares, axis))
    starts = add("Round", add("CumSum", shares, axis, exclusive=1))
    add("Add", add("Sub", ends, starts), one, output=node.output[0])

"""Parakeet's LSTM and joint layer, with each slot's frames and states."""

import torch
from torch import Tensor

from speechmill_models.checkpoints.weights import Weights
from speechmill_models.engine.biasing import MAX_TRIAL_STEPS
from speechmill_models.families.parakeet.config import MAX_FRAMES, ParakeetConfig
from speechmill_models.kernels.interface import Kernels
from speechmill_models.layers.transformer import LayerReader

CAPACITY = MAX_FRAMES + 1  # the last frame is for idle rows
NUM_STATES = MAX_TRIAL_STEPS + 2


class Decoder:
    """A slot keeps the LSTM's last states in a ring, so that tokens can be taken back.

    A step reads the state from before the last token, and writes the one after it. After a blank
    it therefore only repeats itself, and no row needs a mask.
    """

    def __init__(self, config: ParakeetConfig, weights: Weights, kernels: Kernels) -> None:
        width = config.decoder_hidden_size
        read = LayerReader(weights, kernels, width, 1)
        self._tokens = read.table("decoder.embedding.weight", config.vocab_size, width)
        self._layers = [
            [
                kernels.linear(
                    weights.take(f"decoder.lstm.weight_{part}_l{n}", 4 * width, width),
                    weights.take(f"decoder.lstm.bias_{part}_l{n}", 4 * width),
                )
                for part in ("ih", "hh")
            ]
            for n in range(config.num_decoder_layers)
        ]
        self._project = read.linear("decoder.decoder_projector", width, width)
        self._head = read.linear("joint.head", config.vocab_size + len(config.durations), width)
        self._states_shape = NUM_STATES, len(self._layers), 2, width
        self.values_per_slot = width * (CAPACITY + 2 * NUM_STATES * len(self._layers))

    def allocate(self, num_slots: int) -> None:
        self.frames = self._tokens.new_zeros(num_slots, CAPACITY, self._tokens.shape[1])
        self.states = self._tokens.new_zeros(num_slots, *self._states_shape)
        self._slots = torch.arange(num_slots, device=self._tokens.device)

    def remember(self, slot: int, frames: Tensor) -> None:
        self.frames[slot, : len(frames)] = frames

    def __call__(
        self, slots: Tensor | None, inputs: Tensor, frames: Tensor, _reach: int | None
    ) -> Tensor:
        """The logits of the tokens and then of the durations.

        An input [rows, 1] is the last token times NUM_STATES, plus the place of its state.
        """
        rows = self._slots[: len(inputs)] if slots is None else slots
        tokens, places = inputs[:, 0] // NUM_STATES, inputs[:, 0] % NUM_STATES
        x, states = self._tokens[tokens], []
        for (from_input, from_hidden), state in zip(
            self._layers, self.states[rows, places].unbind(1), strict=True
        ):
            gates = from_hidden(state[:, 0], residual=from_input(x))
            admit, keep, _, emit = gates.sigmoid().chunk(4, 1)
            cell = keep * state[:, 1] + admit * gates.chunk(4, 1)[2].tanh()
            x = emit * cell.tanh()
            states += [x, cell]
        self.states[rows, (places + 1) % NUM_STATES] = torch.stack(states, 1).unflatten(1, (-1, 2))
        joint = self._project(x, residual=self.frames[rows, frames[:, 0]]).relu_()
        return self._head(joint).float()

    def clear(self, slot: int) -> None:
        self.frames[slot].zero_()
        self.states[slot].zero_()

"""Stacks of networks with one ReLU layer, and the batches that they read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..inputs.table import Floats

_MAX_STACKED_CELLS = 2**24


class Member(NamedTuple):
    """One model's data and its own source of randomness."""

    target: Floats  # (n,)
    inputs: Floats  # (inputs, n); members may have different numbers of inputs
    generator: np.random.Generator


def stack_size(n_rows: int, width: int) -> int:
    """How many members to train at once, given the widest layer's size."""
    return max(2, _MAX_STACKED_CELLS // (n_rows * width))


def stack_rows(members: Sequence[Member], device: torch.device) -> Tensor:
    """The target, then the inputs padded with zeros: shape (m, 1 + inputs, n), in float32."""
    width = max(1, *(len(member.inputs) for member in members))
    rows = np.zeros((len(members), 1 + width, len(members[0].target)), dtype=np.float32)
    for block, member in zip(rows, members, strict=True):
        block[0], block[1 : 1 + len(member.inputs)] = member.target, member.inputs
    return torch.as_tensor(rows, device=device)


def initial_network(
    members: Sequence[Member], rows: Tensor, hidden_size: int, n_outputs: int
) -> list[Tensor]:
    """Weights and biases of both layers, drawn as `torch.nn.Linear` draws them."""

    def draw(member: Member) -> list[Floats]:
        n_inputs, uniform = len(member.inputs), member.generator.uniform
        first = uniform(-1, 1, (hidden_size, 1 + n_inputs)) / np.sqrt(max(1, n_inputs))
        second = uniform(-1, 1, (n_outputs, 1 + hidden_size)) / np.sqrt(hidden_size)
        first = np.pad(first, [(0, 0), (0, rows.shape[1] - first.shape[1])])
        return [first[:, 1:], first[:, :1], second[:, 1:], second[:, :1]]

    layers = zip(*map(draw, members), strict=True)
    return [torch.from_numpy(np.array(layer)).to(rows) for layer in layers]


def apply_network(parameters: Sequence[Tensor], inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Outputs (m, outputs, n) and hidden activations (m, hidden, n), for inputs (m, inputs, n)."""
    first, first_bias, second, second_bias = parameters
    hidden = torch.baddbmm(first_bias, first, inputs).relu_()
    return torch.baddbmm(second_bias, second, hidden), hidden


def network_gradients(
    parameters: Sequence[Tensor], inputs: Tensor, hidden: Tensor, on_output: Tensor
) -> list[Tensor]:
    """Gradients of the mean over rows of ``on_output * output``, for a network with one output."""
    on_output = on_output / on_output.shape[-1]
    on_hidden = hidden.sign().mul_(on_output)
    second = parameters[2].mT
    return [
        on_hidden @ inputs.mT * second,
        on_hidden.sum(-1, keepdim=True) * second,
        on_output @ hidden.mT,
        on_output.sum(-1, keepdim=True),
    ]

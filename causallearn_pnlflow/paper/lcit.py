"""LCIT as published: mixture-density networks, then Fisher's z on the latents' correlation."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from ..independence.query import Query
from ..inputs.names import quoted
from ..inputs.table import Table
from ..numerics.mixture import Mixture
from .adam import Schedule, train
from .networks import Member, initial_network, stack_rows, stack_size
from .settings import PaperRecipe

_HIDDEN_SIZE = 4
_CLIPPED_SHARE = 0.025
_VALIDATION_SHARE = 0.3
_MIN_TAIL = 1e-6
_WEIGHT_DECAY = 5e-5


class PaperLcit:
    """A `Tester` that trains the flows of a batch of queries in one stack."""

    def __init__(
        self, table: Table, recipe: PaperRecipe, seed: int, device: torch.device, *, pruning: bool
    ) -> None:
        values = table.standardised()
        bounds = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE], axis=0)
        self._values = values.clip(*bounds).T
        self._names = table.names
        self._erased = (bounds[0] == bounds[1]) & (np.ptp(values, axis=0) > 0)
        if pruning:
            # Pruning tests every column, but only after the long search for an order.
            self._refuse_erased(range(len(self._names)))
        self._fingerprints, self._seed, self._device = table.fingerprints, seed, device
        self._n_components = recipe.pruning_components if pruning else recipe.lcit_components
        self._schedule = Schedule(
            recipe.pruning_learning_rate if pruning else recipe.lcit_learning_rate,
            recipe.pruning_batch_size if pruning else recipe.lcit_batch_size,
            recipe.pruning_epochs if pruning else recipe.lcit_epochs,
            recipe.patience,
            _WEIGHT_DECAY,
        )

    def __call__(self, queries: Sequence[Query]) -> list[float]:
        """The p-value of each query."""
        self._refuse_erased({j for query in queries for j in (query.x, query.y, *query.given)})
        n_columns, n_rows = self._values.shape
        size = stack_size(n_rows, 2 * max(n_columns, self._n_components))
        p_values: list[float] = []
        for start in range(0, len(queries), size):
            stack = queries[start : start + size]
            latents = self._latents([self._member(j, q.given) for q in stack for j in q[:2]])
            p_values += map(fisher_z, latents.split(2))
        return p_values

    def _refuse_erased(self, columns: Iterable[int]) -> None:
        """An erased x or y would seem independent of all else, and an erased z be ignored."""
        if erased := sorted(self._names[j] for j in columns if self._erased[j]):
            raise ValueError(
                f"The published LCIT clips {_CLIPPED_SHARE:.1%} of the rows at each end of a "
                f"column, which erases all variation in {quoted(erased)}. Use recipe='fast'."
            )

    def _member(self, column: int, given: tuple[int, ...]) -> Member:
        keys = [self._fingerprints[j] for j in (column, *given)]
        generator = np.random.default_rng([self._seed, *keys])
        return Member(self._values[column], self._values[list(given)], generator)

    @torch.inference_mode(False)
    def _latents(self, members: Sequence[Member]) -> Tensor:
        rows = stack_rows(members, self._device)
        networks = [_initial_network(members, rows, self._n_components) for _ in range(3)]
        n_rows = rows.shape[-1]
        shuffled = rows[..., np.random.default_rng(self._seed).permutation(n_rows).tolist()]
        n_validation = round(_VALIDATION_SHARE * n_rows)
        training = shuffled[..., n_validation:]
        parameters = train(
            _loss,
            [parameter for network in networks for parameter in network],
            training,
            shuffled[..., :n_validation],
            [member.generator for member in members],
            self._schedule,
            held_out_loss=_loss,
        )
        cdf = _mixture(parameters, rows, training).cdf(rows[:, :1]).double()
        return torch.special.ndtri(cdf.clamp(_MIN_TAIL, 1 - _MIN_TAIL))


def fisher_z(pair: Tensor) -> float:
    """Two-sided p-value of the correlation between the rows of (2, n)."""
    # A latent without spread has no correlation with anything.
    correlation = torch.corrcoef(pair)[0, 1].nan_to_num(0)
    return math.erfc(abs(float(correlation.atanh())) * math.sqrt((pair.shape[1] - 3) / 2))


def _initial_network(members: Sequence[Member], rows: Tensor, n_outputs: int) -> list[Tensor]:
    """For each of two layers: its weights and bias, then its normalisation's gain and shift."""
    first, first_bias, second, second_bias = initial_network(members, rows, _HIDDEN_SIZE, n_outputs)
    layers = (first, first_bias), (second, second_bias)
    return [
        p for w, bias in layers for p in (w, bias, torch.ones_like(bias), torch.zeros_like(bias))
    ]


def normalised_network(parameters: Sequence[Tensor], inputs: Tensor, reference: Tensor) -> Tensor:
    """Two layers, each with batch normalisation by the `reference` rows, and a leaky ReLU between.

    In training those are the batch itself. Afterwards they are all the training rows, whose
    statistics are what the authors' running averages estimate.
    """
    n_rows = inputs.shape[-1]
    values = inputs if reference is inputs else torch.cat([inputs, reference], -1)
    for at in (0, 4):
        weights, bias, gain, shift = parameters[at : at + 4]
        values = torch.baddbmm(bias, weights, leaky_relu(values) if at else values)
        seen = values[..., -reference.shape[-1] :]
        mean = seen.mean(-1, keepdim=True)
        variance = (seen - mean).square().mean(-1, keepdim=True)
        values = torch.addcmul(shift, values - mean, gain * (variance + 1e-5).rsqrt())
    return values[..., :n_rows]


def _mixture(parameters: Sequence[Tensor], rows: Tensor, training: Tensor | None) -> Mixture:
    """One network of the conditioning variables each for the weights, means and scales."""
    inputs = rows[:, 1:]
    reference = inputs if training is None else training[:, 1:]
    networks = (parameters[at : at + 8] for at in (0, 8, 16))
    return Mixture(*(normalised_network(network, inputs, reference) for network in networks))


def _loss(parameters: Sequence[Tensor], rows: Tensor, training: Tensor | None = None) -> Tensor:
    return -_mixture(parameters, rows, training).log_density(rows[:, :1])

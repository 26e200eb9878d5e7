"""What invariant models minimise, and their training on the package's Adam loop."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from ..independence.exact_hsic import vector_hsic
from ..inputs.environments import Codes
from ..paper.adam import Schedule, train

# The share of the steps before a model pays for its complexity, and in full for dependence.
_WARM_UP = 0.2
_MIN_ROWS_PER_BATCH = 16
# HSIC's cost is quadratic, so it sees only this many rows of a larger batch.
_MAX_KERNEL_ROWS = 256


class Outcome(NamedTuple):
    """What a model makes of a batch."""

    loss: Tensor  # (n,)
    residual: Tensor  # (n,)
    features: Tensor  # (n, k), of which the residual should be independent
    complexity: Tensor | float  # open gates, or squared weights


class Objective(NamedTuple):
    """The weights of the terms that are added to the worst environment's loss."""

    invariance_weight: float = 0.0
    wasserstein_weight: float = 0.0
    complexity_weight: float = 0.0

    def __call__(self, outcome: Outcome, n_environments: int, progress: float) -> Tensor:
        """For a batch that has equally many rows from each environment in turn."""
        total = outcome.loss.view(n_environments, -1).mean(1).max()
        if n_environments > 1 and self.invariance_weight:
            by_environment = outcome.residual.view(n_environments, -1)
            penalty = _dependence(by_environment, outcome.features)
            if self.wasserstein_weight:
                penalty = penalty + self.wasserstein_weight * wasserstein(by_environment)
            # Phased in, or a gate would close to hide a dependence that is not yet fitted.
            total = total + self.invariance_weight * min(1, progress / _WARM_UP) ** 2 * penalty
        return total + self.complexity_weight * (progress > _WARM_UP) * outcome.complexity


def _dependence(residuals: Tensor, features: Tensor) -> Tensor:
    """HSIC of residuals (environments, n) with their features and environments together."""
    n_environments = len(residuals)
    size = min(residuals.shape[1], max(2, _MAX_KERNEL_ROWS // n_environments))
    labels = torch.eye(n_environments).to(features).repeat_interleave(size, 0)
    features = features.unflatten(0, residuals.shape)[:, :size].flatten(0, 1)
    return vector_hsic(residuals[:, :size].reshape(-1, 1), torch.cat([features, labels], 1))


def wasserstein(residuals: Tensor) -> Tensor:
    """The squared distance between sorted rows of (environments, n), averaged over pairs."""
    return 2 * residuals.sort().values.var(0).mean()


class Training(NamedTuple):
    """Adam's settings. A batch size of None takes every row at every step."""

    n_steps: int
    batch_size: int | None
    learning_rate: float


def fit_model(
    model: nn.Module,
    inputs: Tensor,
    target: Tensor,
    codes: Codes,
    objective: Objective,
    training: Training,
    rng: np.random.Generator,
) -> None:
    """Train in place a model whose ``forward(inputs, target)`` gives an `Outcome`.

    The loop sees a stack of one. Its rows are positions in the data, with an environment to each
    feature, so that every batch draws equally from all of them.
    """
    groups = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    n_steps, batch_size, learning_rate = training
    size, epochs = max(map(len, groups)), n_steps
    if batch_size is not None:
        size, epochs = min(size, max(_MIN_ROWS_PER_BATCH, batch_size // len(groups))), 1
    draws = np.array([np.resize(rng.permutation(g), n_steps // epochs * size) for g in groups])
    positions = torch.as_tensor(draws, device=inputs.device)[None]
    trainable = {name: value for name, value in model.named_parameters() if value.requires_grad}
    steps = count()

    def loss(parameters: Sequence[Tensor], batch: Tensor) -> Tensor:
        weights = {name: value[0] for name, value in zip(trainable, parameters, strict=True)}
        rows = batch.flatten()
        outcome = functional_call(model, weights, (inputs[rows], target[rows]))
        # The loop also calls this, without gradients, to compare epochs by the full objective.
        progress = next(steps) / n_steps if torch.is_grad_enabled() else 1.0
        return objective(outcome, len(groups), progress).view(1, 1)

    start = [value.detach()[None] for value in trainable.values()]
    schedule = Schedule(learning_rate, size, epochs, patience=epochs, annealed=True)
    model.train()
    with torch.no_grad():
        trained = train(loss, start, positions, positions[..., :size], [rng], schedule)
        for parameter, value in zip(trainable.values(), trained, strict=True):
            parameter.copy_(value[0])
    model.eval()

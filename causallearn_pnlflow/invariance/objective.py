"""What invariant models minimise, and their training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ..independence.exact_hsic import vector_hsic
from ..inputs.table import Codes
from .early_stopping import Checkpoint

# The share of the steps before a model pays for its complexity, and in full for dependence.
_WARM_UP = 0.2
_MIN_ROWS_PER_BATCH = 16
# HSIC's cost is quadratic, so it sees only this many rows of a larger batch.
_MAX_KERNEL_ROWS = 256
# A batch with a wild row cannot move any weight further than an ordinary one.
_GRADIENT_LIMIT = 1.0


class BatchOutput(NamedTuple):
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

    def __call__(self, outcome: BatchOutput, n_environments: int, progress: float) -> Tensor:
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
    labels = features.new_ones(n_environments).diag().repeat_interleave(size, 0)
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


class _Adam:
    """torch's Adam on all weights as one vector, which is as quick as its fused form.

    The class `torch.optim.Adam` imports torch's compiler, which takes seconds and adds a warnings
    filter. The function behind it does not.
    """

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters = parameters
        self._move = torch.zeros_like(nn.utils.parameters_to_vector(parameters))
        self._moments = [torch.zeros_like(self._move)], [torch.zeros_like(self._move)]
        self._n_steps = torch.zeros((), dtype=torch.float32, device="cpu")
        parts = self._move.split([parameter.numel() for parameter in parameters])
        self._parts = [part.view(own.shape) for part, own in zip(parts, parameters, strict=True)]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], learning_rate: float) -> None:
        gradient = torch.cat([own.flatten() for own in gradients])
        adam(
            [self._move.zero_()],
            [gradient.clamp_(-_GRADIENT_LIMIT, _GRADIENT_LIMIT)],
            *self._moments,
            [],
            [self._n_steps],
            foreach=False,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        for parameter, part in zip(self._parameters, self._parts, strict=True):
            parameter.add_(part)


def train_model(
    model: nn.Module,
    inputs: Tensor,
    target: Tensor,
    codes: Codes,
    objective: Objective,
    training: Training,
    rng: np.random.Generator,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Train in place a model whose ``forward(inputs, target)`` gives a `BatchOutput`.

    Every batch draws equally from all environments. The rate falls to zero over the last half of
    the steps, so that the last weights are not those of one batch's noise.
    """
    groups = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    n_steps, batch_size, learning_rate = training
    size = max(map(len, groups))
    if batch_size is not None:
        size = min(size, max(_MIN_ROWS_PER_BATCH, batch_size // len(groups)))
    n_batches = 1 if batch_size is None else n_steps
    draws = np.array([np.resize(rng.permutation(group), n_batches * size) for group in groups])
    positions = torch.as_tensor(draws, device=inputs.device)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = _Adam(trainable)
    model.train()
    for step in range(n_steps):
        if step % n_batches == 0:
            batches = positions[:, rng.permutation(n_batches * size)].split(size, 1)
        rows = batches[step % n_batches].flatten()
        with torch.enable_grad():
            loss = objective(model(inputs[rows], target[rows]), len(groups), step / n_steps)
            gradients = torch.autograd.grad(loss, trainable, materialize_grads=True)
        optimiser.step(gradients, learning_rate * min(1, 2 * (1 - step / n_steps)))
        if checkpoint:
            checkpoint.update(model, n_steps - 1 - step)
    if not loss.isfinite():
        raise RuntimeError("Training diverged. Lower the learning rate.")
    model.eval()

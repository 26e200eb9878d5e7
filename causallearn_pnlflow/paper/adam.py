"""Adam with early stopping, for a stack whose members do not affect each other."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# Parameters, each (m, ...), and a batch (m, features, rows) -> loss of each row (m, rows).
Loss = Callable[[Sequence[Tensor], Tensor], Tensor]
# The same arguments -> gradients of each member's mean loss, shaped like the parameters.
Gradients = Callable[[Sequence[Tensor], Tensor], Sequence[Tensor]]

_BETAS = (0.9, 0.999)
_EPSILON = 1e-8
_GRADIENT_LIMIT = 1.0


class Schedule(NamedTuple):
    """How fast and for how long to train."""

    learning_rate: float
    batch_size: int
    epochs: int
    patience: int
    weight_decay: float = 0.0  # added to the gradient, as in torch's Adam


def train(
    loss: Loss,
    parameters: Sequence[Tensor],
    training: Tensor,
    validation: Tensor,
    generators: Sequence[np.random.Generator],
    schedule: Schedule,
    gradients: Gradients | None = None,
    held_out_loss: Callable[[Sequence[Tensor], Tensor, Tensor], Tensor] | None = None,
) -> list[Tensor]:
    """Return each member's parameters from its best epoch on the validation rows.

    A member shuffles with its own generator, has its gradients clipped by value, and leaves the
    stack when its own patience runs out. Autograd supplies the gradients unless they are given.
    A `held_out_loss` takes the training rows too, after the validation rows that it judges.
    """
    gradients = gradients or partial(autograd, loss)
    shapes = [parameter.shape[1:] for parameter in parameters]
    # One flat tensor makes an update a handful of operations, however many parameters there are.
    weights = _flatten(parameters)
    best = weights.clone()
    mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
    members = torch.arange(len(weights), device=weights.device)
    best_loss = torch.full_like(weights[:, 0], math.inf)
    best_epoch = torch.zeros_like(members)
    n_steps = 0
    for epoch in range(schedule.epochs):
        views = _unflatten(weights, shapes)
        shuffled = _shuffle(training, [generators[member] for member in members.tolist()])
        for batch in shuffled.split(schedule.batch_size, -1):
            n_steps += 1
            gradient = _flatten(gradients(views, batch)).clamp_(-_GRADIENT_LIMIT, _GRADIENT_LIMIT)
            gradient.add_(weights, alpha=schedule.weight_decay)
            mean.lerp_(gradient, 1 - _BETAS[0])
            square.lerp_(gradient.square_(), 1 - _BETAS[1])
            scale = (square / (1 - _BETAS[1] ** n_steps)).sqrt_().add_(_EPSILON)
            rate = schedule.learning_rate / (1 - _BETAS[0] ** n_steps)
            weights.addcdiv_(mean, scale, value=-rate)

        losses = (
            held_out_loss(views, validation, training) if held_out_loss else loss(views, validation)
        )
        current = losses.mean(-1)
        if not current.isfinite().all():
            raise RuntimeError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        improved = current < best_loss
        best[members[improved]] = weights[improved]
        best_loss = torch.minimum(best_loss, current)
        best_epoch.masked_fill_(improved, epoch)
        going = best_epoch > epoch - schedule.patience
        if not going.all():
            state = (members, weights, mean, square, best_loss, best_epoch, training, validation)
            members, weights, mean, square, best_loss, best_epoch, training, validation = (
                tensor[going] for tensor in state
            )
            if not len(members):
                break
    return _unflatten(best, shapes)


@torch.enable_grad()
def autograd(loss: Loss, parameters: Sequence[Tensor], batch: Tensor) -> Sequence[Tensor]:
    """Gradients of each member's mean loss."""
    leaves = [parameter.detach().requires_grad_() for parameter in parameters]
    return torch.autograd.grad(loss(leaves, batch).mean(-1).sum(), leaves, materialize_grads=True)


def _flatten(parameters: Sequence[Tensor]) -> Tensor:
    return torch.cat([parameter.reshape(len(parameter), -1) for parameter in parameters], 1)


def _unflatten(weights: Tensor, shapes: Sequence[torch.Size]) -> list[Tensor]:
    parts = weights.split([shape.numel() for shape in shapes], 1)
    return [part.view(len(part), *shape) for part, shape in zip(parts, shapes, strict=True)]


def _shuffle(rows: Tensor, generators: Sequence[np.random.Generator]) -> Tensor:
    orders = np.array([generator.permutation(rows.shape[-1]) for generator in generators])
    return rows.gather(-1, torch.as_tensor(orders, device=rows.device)[:, None].expand_as(rows))

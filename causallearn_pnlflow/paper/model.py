"""The published post-nonlinear model: a learnt CDF flow, a ReLU network and Gaussian noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..numerics.mixture import LogitFlow, Mixture, normal_log_density
from .adam import Schedule, train
from .networks import Member, apply_network, initial_network, network_gradients, stack_rows
from .settings import PaperRecipe

_VALIDATION_SHARE = 0.2


class PaperFit(NamedTuple):
    """Each row's part in a fit, or in a stack of fits. Rows are last."""

    noise: Tensor
    log_likelihood: Tensor
    location: Tensor  # h of the parents


@torch.inference_mode()
def fit_paper_model(
    members: Sequence[Member], training_rows: Tensor, recipe: PaperRecipe
) -> PaperFit:
    """Train on some rows, given in random order. The fields (m, n) cover all rows."""
    rows = stack_rows(members, training_rows.device)
    flow = [member.generator.normal(size=(3, recipe.n_components, 1)) for member in members]
    parameters = [
        *torch.from_numpy(np.array(flow)).to(rows).unbind(1),
        *initial_network(members, rows, recipe.hidden_size, 1),
    ]
    n_validation = round(_VALIDATION_SHARE * len(training_rows))
    parameters = train(
        lambda parameters, batch: -noise_and_log_likelihood(parameters, batch)[1],
        parameters,
        rows[..., training_rows[n_validation:]],
        rows[..., training_rows[:n_validation]],
        [member.generator for member in members],
        Schedule(recipe.learning_rate, recipe.batch_size, recipe.epochs, recipe.patience),
        loss_gradients,
    )
    parameters, rows = [parameter.double() for parameter in parameters], rows.double()
    noise, log_likelihood = noise_and_log_likelihood(parameters, rows)
    location = apply_network(parameters[3:], rows[:, 1:])[0][:, 0]
    return PaperFit(noise, log_likelihood, location)


def noise_and_log_likelihood(parameters: Sequence[Tensor], rows: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 3 and 9, for the flow's three parameters followed by the network's four."""
    flow = LogitFlow(Mixture(*parameters[:3]), rows[:, :1])
    noise = flow.value - apply_network(parameters[3:], rows[:, 1:])[0]
    return noise[:, 0], (normal_log_density(noise) + flow.log_slope)[:, 0]


def loss_gradients(parameters: Sequence[Tensor], rows: Tensor) -> list[Tensor]:
    """Gradients of each member's mean negative log likelihood."""
    network, inputs = parameters[3:], rows[:, 1:]
    flow = LogitFlow(Mixture(*parameters[:3]), rows[:, :1])
    prediction, hidden = apply_network(network, inputs)
    noise = flow.value - prediction
    return flow.gradients(noise) + network_gradients(network, inputs, hidden, -noise)

"""The fast recipe's models of an effect given its parents."""

from typing import NamedTuple

from torch import Tensor

from .cdf_flow import flow_terms
from .hidden_layer import hidden_layer
from .joint_fit import fit_jointly


class ModelFit(NamedTuple):
    """A fitted stack, each field of shape (m, n)."""

    noise: Tensor
    # Log density of the effect's normal score, less an equal share of the model's complexity.
    log_likelihood: Tensor


def fit_post_nonlinear(effects: Tensor, parents: Tensor) -> ModelFit:
    """Fit T(effect) = h(parents) + noise, on normal scores (m, n) and (m, parents, n)."""
    fit = fit_jointly(*flow_terms(effects), *hidden_layer(parents))
    return ModelFit(fit.noise, fit.log_density - fit.complexity[:, None] / effects.shape[1])

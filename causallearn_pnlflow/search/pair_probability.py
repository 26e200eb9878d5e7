"""From a pair's score to the chance that its direction is right.

    log odds = score * exp(sum of weight * feature)

The features set how far the score is trusted, so they can never turn its direction round.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from ..inputs.table import Floats
from ..mechanisms.columns import Column
from ..mechanisms.scales import MEASURED

# Printed by `python -m benchmarks.calibrate_pairs`. Run it again after any change to the score.
WEIGHTS = {
    "constant": 0.01,
    "skewed cause": -0.65,
    "intricate cause": -0.44,
    "ties": -0.74,
}
# A few thousand simulated pairs cannot vouch for more.
_MAX_PROBABILITY = 0.999


def pair_features(cause: Column, effect: Column) -> dict[str, float]:
    """The warning signs of the direction that the score favours. Each is 0 at best."""
    standardised = cause.effects[MEASURED] - cause.effects[MEASURED].mean()
    standardised /= standardised.square().mean().sqrt()
    return {
        "constant": 1.0,
        # A skewed or intricate distribution is often the work of other causes, or of the column's
        # being an effect. Its complexity is the nats that it costs to describe.
        "skewed cause": math.log1p(abs(float((standardised**3).mean()))),
        "intricate cause": math.log1p(max(cause.complexity, 0) / 10),
        "ties": float(cause.kind.tied or effect.kind.tied),
    }


def direction_probability(
    score: ArrayLike,
    features: Mapping[str, ArrayLike],
    rival_lead: ArrayLike,
    weights: Mapping[str, float] = WEIGHTS,
) -> Floats:
    """The chance of the direction that a positive score stands for, for one pair or for many.

    `rival_lead` is the nats by which a hidden common cause beats the better direction.
    """
    trust = np.exp(sum(weight * np.asarray(features[name]) for name, weight in weights.items()))
    lean = (_MAX_PROBABILITY - 0.5) * np.tanh(trust * np.asarray(score) / 2)
    # If a common cause explains the dependence, the score says nothing about the direction.
    return 0.5 + lean * expit(-np.asarray(rival_lead))


def needed_probability(alpha: float) -> float:
    """What directs a pair at level `alpha`: 0.82 at 0.05, 0.88 at 0.01 and 0.92 at 0.001.

    The odds are about the square of the normal quantile. Directions go wrong through the models'
    assumptions more than by sampling error, so few real pairs could reach ``1 - alpha``.
    """
    return float(expit(2 * math.asinh(-ndtri(alpha) / 2)))

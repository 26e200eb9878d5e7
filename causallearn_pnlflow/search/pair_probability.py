"""From a pair's score to the chance that its direction is right."""

import math

from scipy.special import expit, ndtri

# A presumed cause whose distribution costs this many nats to describe halves the log odds. An
# intricate distribution is usually the work of other causes, which may act on the effect too.
_HALVING_COMPLEXITY = 30.0
# Noise that depends on the cause is a second sign of such causes, and doubles the first one's
# weight. By itself it says little: with a simple cause, a rough fit still points the right way.
_MISFIT_WEIGHT, _MISFIT_LEVEL = 2.0, 0.01


def direction_probability(
    score: float, cause_complexity: float, noise_p_value: float, rival_lead: float
) -> float:
    """The chance of the direction that a positive score stands for.

    The other arguments describe the direction that the score favours: the complexity of its cause's
    distribution, the test of its noise, and the nats by which a hidden common cause beats it.
    """
    weight = _MISFIT_WEIGHT if noise_p_value < _MISFIT_LEVEL else 1.0
    trust = 1 / (1 + weight * cause_complexity / _HALVING_COMPLEXITY)
    # If a common cause explains the dependence, the score says nothing about the direction.
    return float(0.5 + math.tanh(trust * _log_odds(score) / 2) / 2 * expit(-rival_lead))


def needed_probability(alpha: float) -> float:
    """What a pair without any warning sign reaches when its score is significant at `alpha`."""
    return float(expit(_log_odds(-ndtri(alpha))))


def _log_odds(score: float) -> float:
    """The score itself near 0, and the log of its square far out.

    A normal tail would allow for sampling error alone. Large scores go wrong through the models'
    assumptions, which more rows do not mend.
    """
    return 2 * math.asinh(score / 2)

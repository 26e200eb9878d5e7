"""Inverse propensity weights, and the rows that they cannot stand for."""

from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from ..inputs.table import Codes, Floats
from .covariates import Covariates
from .learners import Mask
from .outcomes import Responses
from .treatments import Treatment


class Nuisances(NamedTuple):
    """The complete rows, and what was learnt from them."""

    covariates: Covariates
    treatment: Treatment
    outcome: Floats  # standardised
    responses: Responses
    chances: Floats  # of each arm
    weights: Floats  # how many rows each stands for, given the gaps in others
    sampling_units: Codes
    target: Mask  # the rows whose mean effect is wanted
    membership: Floats  # the chance of being one of those, given the covariates


class Weighting:
    """Weights that make each arm's rows in a group resemble the group's target rows."""

    def __init__(self, known: Nuisances, rows: Mask) -> None:
        treatment, weights = known.treatment, known.weights[rows]
        arms, n_arms = treatment.arms[rows], known.chances.shape[1]
        self._treatment, self.target = treatment, weights * known.target[rows]
        shares = np.bincount(arms, weights, n_arms) / weights.sum()
        wanted = known.membership[rows] * weights.sum() / self.target.sum()
        chances, wanted = known.chances[rows].clip(min=1e-12), wanted[:, None] * shares
        self.target = self.target / self.target.sum()
        # Truncating weights at the square root of the arm's size bounds their variance, with a bias
        # that vanishes as the arm grows.
        caps = np.sqrt(np.bincount(arms, minlength=n_arms))
        self.weights = weights * np.minimum(wanted / chances, caps)[np.arange(len(arms)), arms]
        self.weights = (self.weights / self.weights.mean()).clip(min=1e-6)
        # For each row and arm, the share of the wanted weight that truncation removes.
        chances = np.minimum(chances, _frequencies(chances, arms))
        self._unmatched = 1 - np.minimum(1, caps * chances / wanted.clip(min=1e-12))
        classes = known.covariates.classes[rows]
        n_arms_seen = (classes.T @ np.eye(n_arms)[arms] > 0).sum(1)
        self._unmatched[classes @ (n_arms_seen < 2) > 0] = 1

    def support(self, values: Floats, reference: float | None) -> tuple[Floats, Floats]:
        """The share of rows with overlap for each value and the reference, and the weight lost.

        A row whose weight is truncated loses only the part above the cap.
        """
        unmatched = self._unmatched
        if reference is not None:
            arm = self._treatment.arm_of(np.array([reference]))
            unmatched = np.maximum(unmatched, unmatched[:, arm])
        arms = self._treatment.arm_of(values)
        return (1 - self.target @ (unmatched > 0))[arms].clip(0, 1), (self.target @ unmatched)[arms]


def _frequencies(chances: Floats, arms: Codes) -> Floats:
    """Propensities recalibrated by isotonic regression, plus one pseudo-count in each flat run.

    Learners shrink propensities away from zero. A long run of rows without the arm shows that the
    true one is near zero.
    """
    found = np.empty(chances.shape)
    for arm, order in enumerate(chances.argsort(0, kind="stable").T):
        shares = isotonic_regression(1.0 * (arms[order] == arm))
        _, runs, lengths = np.unique(shares, return_inverse=True, return_counts=True)
        found[order, arm] = shares + 1 / lengths[runs]
    return found

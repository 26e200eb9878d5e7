"""How far the treatment's arms differ in each covariate, before and after weighting."""

import numpy as np
import pandas as pd

from ..inputs.table import Floats
from .weighting import Nuisances, Weighting


def balance(known: Nuisances, reference: float | None) -> pd.DataFrame:
    """The largest standardised difference of an arm from the reference's, or else the first.

    Doses are compared between their upper and lower halves. A column with fixed effects shows its
    worst class before, and those effects balance it exactly.
    """
    treatment, covariates = known.treatment, known.covariates
    arms, base = treatment.arms, 0
    if treatment.continuous:
        arms = (arms >= max(float(np.median(arms)), 1)).astype(np.int64)
    elif reference is not None:
        base = int(treatment.arm_of(np.array([reference]))[0])
    members = np.eye(arms.max() + 1)[arms]
    weighted = members * Weighting(known, np.ones(len(arms), bool)).weights[:, None]

    def differences(columns: Floats, weights: Floats) -> Floats:
        first, second = (own.T @ members / members.sum(0) for own in (columns, columns * columns))
        spread = np.sqrt((second - first**2).mean(1).clip(min=1e-12))
        means = columns.T @ weights / weights.sum(0)
        gaps = (means - means[:, [base]]) / spread[:, None]
        return gaps[np.arange(len(gaps)), np.abs(gaps).argmax(1)]

    before, after = (differences(covariates.linear, own) for own in (members, weighted))
    frame = pd.DataFrame({"before": before, "after": after}, covariates.names)
    of_classes = pd.Series(np.abs(differences(covariates.classes, members)), covariates.class_names)
    worst = pd.DataFrame({"before": of_classes.groupby(level=0).max(), "after": 0.0})
    return pd.concat([frame, worst])

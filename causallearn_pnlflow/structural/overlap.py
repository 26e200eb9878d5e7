"""Overlap (positivity): whether rows with like confounders could have had either treatment.

Where they could not, the mechanisms extrapolate. All refits extrapolate alike, so their spread does
not show the error. A model keeps no rows, so overlap is judged on its own draws.
"""

import networkx as nx
import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from ..inputs.names import quoted
from ..inputs.table import Floats
from ..mechanisms.codings import ClassCoding
from .association import class_coding
from .means import drawn_columns
from .system import System

# A propensity score is fitted to half of the draws, and overlap is measured on the other half.
_N_DRAWS = 4000
# The common support leaves out this share of a treatment value's propensity scores at each end.
_STRAYS = 0.01
# A row counts as treated at a numeric value if it lies within so many standard deviations of it.
_NEAR = 0.25
# Two limits on the share of rows without overlap: above the first the interval widens, and above
# the second the question is refused. A curve's slope lets it go further than a class's mean.
_CLASS_LIMITS, _CURVE_LIMITS = (0.1, 0.75), (0.6, 0.9)
# The mean outcome of the other rows may be wrong by so many of its standard deviations.
_WORST_ERROR = 2.0
# A confounder's classes that no mechanism tells apart may hold this share of the rows.
_MOST_MERGED = 0.05
# Less of the treatment's variance than this, beyond chance, makes a root no confounder.
_LEAST_EXPLAINED = 0.02


def unsupported_error(
    system: System, treatment: int, outcome: int, values: Floats, contrast: bool
) -> Floats:
    """How wrong each mean may be for lack of overlap. Raises if the rows cannot answer at all.

    With `contrast`, each is a difference from the mean at the last value.
    """
    if not (covariates := _adjusted_for(system, treatment, outcome)):
        return np.zeros(len(values))
    _refuse_merged_classes(system, treatment, covariates)
    variable, rng = system.variables[treatment], np.random.default_rng(0)
    drawn = system.sample(_N_DRAWS, {}, rng)
    inputs = np.vstack([_inputs(system, j, drawn[j]) for j in covariates]).T
    own, half = drawn[treatment, _N_DRAWS // 2 :], slice(_N_DRAWS // 2)
    if class_coding(variable):
        classes = np.unique(values)
        scores = _propensity(inputs, 1.0 * (drawn[treatment, half, None] == classes))
        spans = np.array([_spanned(scores[k], own == v) for k, v in enumerate(classes)])
        could, (trusted, refused) = spans[np.searchsorted(classes, values)], _CLASS_LIMITS
        lacking = 1 - (could & could[-1] if contrast else could).mean(1)
        distances = 1.0 * (values != values[-1]) if contrast else np.ones(len(values))
        least = lacking[distances > 0].min() if distances.any() else 0.0
    else:
        (score,) = _propensity(inputs, _inputs(system, treatment, drawn[treatment, half]).T)
        low, *quartiles, high = np.quantile(own, [0.025, 0.25, 0.75, 0.975], method="nearest")
        spread, (trusted, refused) = own.std() or 1.0, _CURVE_LIMITS

        def could_have(value: float) -> np.ndarray:
            gaps = np.abs(own - np.clip(value, low, high))
            # A value in a stretch that has few rows is judged by the nearest of them.
            return _spanned(score, gaps <= max(_NEAR * spread, np.quantile(gaps, 0.05)))

        usual = could_have(quartiles[0]) & could_have(quartiles[1])
        other, least = could_have(values[-1]) if contrast else usual, 1 - usual.mean()
        lacking = np.array([1 - (could_have(value) & other).mean() for value in values])
        distances = np.abs(values - values[-1]) / spread if contrast else np.ones(len(values))
    if least > refused:
        names = quoted(dict.fromkeys(system.variables[j].name for j in covariates))
        raise ValueError(
            f"The effect of {variable.name!r} has no overlap: given {names}, {least:.0%} of the "
            "rows had next to no chance of the values that it compares. The data cannot tell its "
            "effect from theirs. Fit the rows that could have had either, or run an experiment."
        )
    shares = ((lacking - trusted) / (refused - trusted)).clip(0, lacking)
    errors: Floats = _WORST_ERROR * drawn[outcome].std() * shares * distances.clip(max=1)
    return errors


def _adjusted_for(system: System, treatment: int, outcome: int) -> list[int]:
    """The other parents of the columns on the way from the treatment to the outcome."""
    on_the_way = set(system.below([treatment])) & set(drawn_columns(system, treatment, outcome))
    parents = {i for j in on_the_way for i in system.equations[j].parents}
    return sorted(parents - on_the_way - {treatment})


def _refuse_merged_classes(system: System, treatment: int, covariates: list[int]) -> None:
    sources = nx.ancestors(system.dag, treatment) | {treatment}
    for j in covariates:
        if not (coding := class_coding(system.variables[j])):
            continue
        merged = coding.shares[coding.classes == coding.classes.max()]
        if len(merged) < 2 or merged.sum() <= _MOST_MERGED:
            continue
        if sources & (nx.ancestors(system.dag, j) | {j}) or _goes_with(system, j, sources):
            raise ValueError(
                f"{system.variables[j].name!r} confounds the effect of "
                f"{system.variables[treatment].name!r}, but has too many classes to overlap in: "
                f"the mechanisms cannot tell its {len(merged):,} rarest apart, which hold "
                f"{merged.sum():.0%} of the rows. Group its classes, or fit the rows of the "
                "commonest hundred."
            )


def _goes_with(system: System, column: int, sources: set[int]) -> bool:
    """Whether a root's classes explain another root more than so many classes would by chance."""
    if not system.association or system.equations[column].parents:
        return False
    chance = len(system.association.classes[column] or ()) / system.equations[column].n_rows
    return any(
        system.association.explained(j, column) > 1.5 * chance + _LEAST_EXPLAINED
        for j in sources
        if not system.equations[j].parents
    )


def _inputs(system: System, column: int, values: Floats) -> Floats:
    """A column as its children's mechanisms see it, shape (k, n)."""
    codings = system.variables[column].codings
    assert codings
    coding = codings.whole
    if isinstance(coding, ClassCoding):
        classes = coding.classes[coding.places(values)]
        return 1.0 * (classes == np.arange(1, coding.classes.max() + 1)[:, None])
    return coding.causes(values.clip(*coding.span))[:1]


def _propensity(inputs: Floats, targets: Floats) -> Floats:
    """Predictions (k, n) for the rows that follow those of the targets (m, k).

    A line comes first, since trees are slow to learn a sum of many columns.
    """
    taught, judged = np.split(inputs, [len(targets)])
    line = Ridge().fit(taught, targets)
    lines = [line.predict(own).reshape(len(own), -1) for own in (taught, judged)]
    forest = ExtraTreesRegressor(20, min_samples_leaf=10, max_features=0.5, random_state=0)
    forest.fit(np.c_[taught, lines[0]], targets if targets.shape[1] > 1 else targets[:, 0])
    scores: Floats = forest.predict(np.c_[judged, lines[1]]).reshape(len(judged), -1).T
    return scores


def _spanned(scores: Floats, had: np.ndarray) -> np.ndarray:
    """Whether each row's score lies among those of the rows that had a value."""
    # So few rows would not span the others' scores even in a randomised trial.
    if had.sum() < 0.25 / _STRAYS:
        return np.ones(len(scores), dtype=bool)
    low, high = np.quantile(scores[had], [_STRAYS, 1 - _STRAYS], method="nearest")
    return np.asarray((low <= scores) & (scores <= high))

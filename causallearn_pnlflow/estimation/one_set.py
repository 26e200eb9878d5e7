"""Everything that adjusting for one set of columns gives."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..inputs.names import quoted
from ..inputs.readers import refuse_few_rows
from ..inputs.table import Codes, Floats, Table
from .balance import balance
from .covariates import Covariates, standardised
from .doubly_robust import Figures, contrast, estimate_group
from .effect_estimate import SetEstimate, no_effect
from .learners import Folds, Mask
from .outcomes import fit_responses
from .propensities import class_chances, treatment_chances
from .study import EffectStudy
from .treatments import Treatment
from .weighting import Nuisances, Weighting

# With overlap in fewer than this share of the rows, the answer would be mostly extrapolation.
_LEAST_OVERLAP = 0.3
_LEAST_ROWS = 5  # in an arm, or for each function of a dose, within a group
_MOST_FIXED_EFFECTS = 5000  # The last regression inverts a matrix of this size.


def estimate_with(study: EffectStudy, columns: Sequence[str], seed: int) -> SetEstimate:
    """From the rows that are complete in the treatment, the outcome and the columns."""
    table, kept, weights = _complete_rows(study, columns, seed)
    covariates, outcome = _covariates(table), standardised(study.outcome[kept])
    asked = np.r_[study.values, [] if study.reference is None else [study.reference]]
    treatment = Treatment.of(table.values[:, 0], study.table.kinds[0], asked, covariates, outcome)
    groups, target, by_treatment = (
        study.groups[kept],
        study.among[kept],
        study.among_follows_treatment,
    )
    # A mask of what came before the treatment makes a group, which needs no rows but its own.
    members = [(target | by_treatment) & (groups == k) for k in range(study.groups.max() + 1)]
    for k, rows in enumerate(members):
        _refuse_few(study, k, treatment, rows, target, asked)
    sampling_units = np.unique(study.sampling_units[kept], return_inverse=True)[1]
    folds = Folds(sampling_units, treatment.arms, seed)
    chances = treatment_chances(covariates, treatment, weights, folds)
    membership = target.astype(np.float64)
    if by_treatment:
        membership = _membership(covariates, treatment, chances, target, weights, folds)
    responses = fit_responses(covariates, treatment, outcome, folds)
    known = Nuisances(
        covariates,
        treatment,
        outcome,
        responses,
        chances,
        weights,
        sampling_units,
        target,
        membership,
    )
    _refuse_poor_overlap(study, known, members, columns)
    found = [estimate_group(known, rows, study.values, study.reference) for rows in members]
    figures, individual = _in_units(study, kept, found, _individual(study, known, groups, found))
    return SetEstimate(
        figures, individual, _in_order(balance(known, study.reference), columns), len(kept)
    )


def unaffected(study: EffectStudy) -> SetEstimate:
    """For graphs in which the treatment has no effect, so that no value moves the mean."""
    labels = study.treatment.decoded(study.values).tolist()
    seen = ~np.isnan(study.outcome)
    found = no_effect(study.rows(), pd.DataFrame(0.0, study.index, labels), int(seen.sum()))
    if study.reference is not None:
        return found
    rows = pd.DataFrame(
        {"outcome": study.outcome, "group": study.groups, "unit": study.sampling_units}
    )
    rows = rows[seen & study.among]
    groups, every = rows.groupby("group")["outcome"], range(study.groups.max() + 1)
    rows["share"] = (rows["outcome"] - groups.transform("mean")) / groups.transform("size")
    totals = rows.groupby(["group", "unit"])["share"].sum().groupby("group")
    figures = {"mean": groups.mean(), "error": (totals.size() * totals.var()) ** 0.5}
    for name, own in (figures | {"freedom": totals.size() - 1}).items():
        found.table[name] = np.tile(own.reindex(every), len(labels))
    means = groups.mean().reindex(study.groups).to_numpy()
    return found._replace(individual=found.individual + means[:, None])


def _complete_rows(
    study: EffectStudy, columns: Sequence[str], seed: int
) -> tuple[Table, Codes, Floats]:
    """Those rows, their positions in the study, and how many rows each stands for."""
    table = study.columns(columns)
    # Learners draw rows by position, so those get an order that no sorting of the table changes.
    order = np.lexsort([study.sampling_units, table.cell_hashes.sum(0)])
    table = _on(table, order)
    complete = table.complete_rows(range(len(table.names)))
    refuse_few_rows(kept := _on(table, complete))
    if len(constant := np.flatnonzero(np.ptp(kept.values[:, :2], axis=0) == 0)):
        raise ValueError(f"{table.names[constant[0]]!r} has one value in the complete rows.")
    return kept, order[complete], _gap_weights(table, complete, study.sampling_units[order], seed)


def _covariates(table: Table) -> Covariates:
    covariates = Covariates.of(_columns(table, range(2, len(table.names))))
    if len(covariates.class_names) > _MOST_FIXED_EFFECTS:
        raise ValueError(
            f"{quoted(dict.fromkeys(covariates.class_names))} has over {_MOST_FIXED_EFFECTS:,} "
            "classes, too many to find overlap within. Merge them into fewer."
        )
    return covariates


def _in_units(
    study: EffectStudy, kept: Codes, found: Sequence[Figures], effects: Floats
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The groups' figures and the rows' effects, in the outcome's units and the user's order."""
    size = np.abs(outcome := study.outcome[kept]).max()
    offset, unit = outcome.mean() * (study.reference is None), size * (outcome / size).std()
    low, high = -np.inf, np.inf
    if study.table.kinds[1].name == "binary":
        low, high = outcome.min(), outcome.max()
        if study.reference is not None:
            low, high = low - high, high - low
    figures = pd.DataFrame(
        np.transpose(found, (2, 0, 1)).reshape(-1, len(Figures._fields)), None, Figures._fields
    )
    figures["mean"] = (offset + unit * figures["mean"]).clip(low, high)
    figures["error"] *= unit
    individual = np.full((len(study.index), len(study.values)), np.nan)
    individual[kept] = (offset + unit * effects).clip(low, high)
    labels = study.treatment.decoded(study.values).tolist()
    return study.rows().join(figures), pd.DataFrame(individual, study.index, labels)


def _on(table: Table, rows: Mask | Codes) -> Table:
    """As `Table.on`, without the search for dependent rows, which the units already reflect."""
    return Table(table.values[rows], table.names, table.types)


def _columns(table: Table, columns: Sequence[int]) -> Table:
    names, types = (tuple(own[j] for j in columns) for own in (table.names, table.types))
    return Table(table.values[:, list(columns)], names, types)  # type: ignore[arg-type]


def _gap_weights(table: Table, complete: Mask, sampling_units: Codes, seed: int) -> Floats:
    """For each complete row, the inverse of its chance of being so, given the gapless columns."""
    if complete.all():
        return np.ones(len(complete))
    whole = Covariates.of(_columns(table, np.flatnonzero(table.observed.all(0)).tolist()))
    classes = complete.astype(np.int64)
    chances = class_chances(
        whole, classes, np.ones(len(classes)), Folds(sampling_units, classes, seed)
    )
    return np.minimum(complete.mean() / chances[complete, 1], np.sqrt(complete.sum()))


def _membership(
    covariates: Covariates,
    treatment: Treatment,
    chances: Floats,
    target: Mask,
    weights: Floats,
    folds: Folds,
) -> Floats:
    """Each row's chance of being in a target that was picked by the treatment."""
    arms = np.unique(treatment.arms[target])
    if (target == np.isin(treatment.arms, arms)).all():
        return chances[:, arms].sum(1)
    return class_chances(covariates, target.astype(np.int64), weights, folds)[:, 1]


def _individual(
    study: EffectStudy, known: Nuisances, groups: Codes, found: Sequence[Figures]
) -> Floats:
    """The outcome model's effects, shifted so that each group's target rows have its estimate."""
    asked = contrast(known.treatment, study.values, study.reference)[:, :-1]
    effects = known.responses.refitted @ asked.T
    for k, figures in enumerate(found):
        target = known.target & (groups == k)
        effects[groups == k] += figures.mean - np.average(effects[target], 0, known.weights[target])
    return effects


def _refuse_few(
    study: EffectStudy, group: int, treatment: Treatment, rows: Mask, target: Mask, asked: Floats
) -> None:
    place = "" if study.group_labels is None else f" in the group {study.group_labels[group]!r}"
    place += "" if target.all() else ", given among,"
    name, way_out = (
        study.treatment.name,
        "Merge or leave out small groups, or ask for other values.",
    )
    needed = _LEAST_ROWS * (treatment.basis(asked[:1]).shape[1] if treatment.continuous else 1)
    if (count := min(rows.sum(), needed * (rows & target).any())) < needed:
        raise ValueError(
            f"Only {count} complete rows{place} show {name!r}, too few for any overlap. {way_out}"
        )
    if treatment.continuous:
        return
    for value, label in zip(asked, study.treatment.decoded(asked).tolist(), strict=True):
        if (count := (treatment.values[rows] == value).sum()) < _LEAST_ROWS:
            raise ValueError(
                f"Only {count} complete rows{place} have {name} = {label!r}, too few for any "
                f"overlap. {way_out}"
            )


def _refuse_poor_overlap(
    study: EffectStudy, known: Nuisances, members: Sequence[Mask], columns: Sequence[str]
) -> None:
    """Raise unless the rows answer some part of the question. Other parts get wide intervals."""
    values, reference = study.values, study.reference
    if reference is None and len(values) > 1:
        # Means will be compared with each other, so their overlap is judged as for differences.
        reference = np.sort(values)[len(values) // 2]
    values = values[values != reference]
    shares = [Weighting(known, rows).support(values, reference)[0] for rows in members]
    if len(values) and (best := np.max(shares)) < _LEAST_OVERLAP:
        raise ValueError(
            f"Too little overlap: given {quoted(columns)}, only {best:.0%} of the rows could have "
            f"had the values of {study.treatment.name!r} that are compared. Ask about rows that "
            "could, such as the treated, with among, or compare closer values."
        )


def _in_order(differences: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The rows of the given columns and of their classes, in the columns' order."""
    names = sorted(differences.index)
    own = (n for c in columns for n in names if n == c or n.startswith(f"{c} = "))
    return differences.loc[list(dict.fromkeys(own))]

"""One graph, observed and then acted on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..inputs.options import RandomState, as_seed, check_choice, check_count
from ..inputs.table import Floats
from ..results.graph import ResultGraph
from .graphs import Mechanisms, random_dag
from .parts import as_simulation, check_sizes, draw_noise

_INTERVENTIONS = ("cut", "hold", "change")


class Study(NamedTuple):
    """Simulated experiments on one system.

    Attributes
    ----------
    data : DataFrame
        Columns X1..Xd, and each row's label in ``environment``.
    targets : dict of str to list of str
        For each label, the columns that were acted on.
    truth : GeneralGraph
        The DAG.
    """

    data: pd.DataFrame
    targets: dict[str, list[str]]
    truth: ResultGraph


def experiments(
    n_variables: int = 10,
    n_rows: int = 200,
    n_experiments: int = 5,
    *,
    intervention: str = "mixed",
    batch_effects: float = 0.0,
    linear: bool = False,
    noise: str = "uniform",
    random_state: RandomState = 0,
) -> Study:
    """Draw a graph as `graph` does, observe it, and then act on one variable at a time.

    Parameters
    ----------
    n_variables : int
        Size of the graph.
    n_rows : int
        Rows in each environment.
    n_experiments : int
        Environments beside the one called ``"observed"``. Their targets differ while they can.
    intervention : {"cut", "hold", "change", "mixed", "none"}
        Draw the target from a law of its own, hold it at one value, or keep its parents and change
        its level and its noise's spread. ``"mixed"`` draws one of those for each experiment.
    batch_effects : float
        Each environment records each column with an offset of about this many standard
        deviations, and a gain whose log is a third of that.
    linear, noise
        As in `graph`.
    random_state : int, numpy generator or None
        Seed of every draw. The graph does not depend on the rows or the experiments.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = experiments(4, 50, 2)
    >>> study.data.shape, list(study.targets)
    ((150, 5), ['observed', 'experiment 1', 'experiment 2'])
    """
    check_count("n_variables", n_variables, 2)
    check_count("n_rows", n_rows, 2)
    check_count("n_experiments", n_experiments, 1)
    check_choice("intervention", intervention, (*_INTERVENTIONS, "mixed", "none"))
    check_sizes(batch_effects=batch_effects)
    rng, design = map(np.random.default_rng, np.random.SeedSequence(as_seed(random_state)).spawn(2))
    adjacency, shuffle = random_dag(n_variables, None, rng), rng.permutation(n_variables)
    codes = np.arange(n_experiments + 1).repeat(n_rows)
    acted_on = np.r_[-1, np.resize(design.permutation(n_variables), n_experiments)]
    if intervention == "none":
        acted_on[:] = -1
    mechanisms = Mechanisms(noise, 1.0, linear, interactions=False, varying_spread=False)
    values = np.empty((len(codes), n_variables))
    for node, stream in enumerate(rng.spawn(n_variables)):
        e = draw_noise("noise", noise, len(codes), design)
        replaced = np.full(len(codes), np.nan)
        for code in np.flatnonzero(acted_on == node):
            kind = design.choice(_INTERVENTIONS) if intervention == "mixed" else intervention
            e[codes == code], replaced[codes == code] = _acted_on(e[codes == code], kind, design)
        natural = mechanisms.apply(values.T[adjacency[:, node]], e, stream)
        values[:, node] = np.where(np.isnan(replaced), natural, replaced)
    offsets, log_gains = batch_effects * design.normal(size=(2, n_experiments + 1, n_variables))
    values = values * np.exp(log_gains / 3)[codes] + offsets[codes]
    data, truth = as_simulation(values[:, shuffle], adjacency[np.ix_(shuffle, shuffle)], None)
    labels = ["observed", *(f"experiment {k + 1}" for k in range(n_experiments))]
    targets = {
        label: data.columns[shuffle == node].tolist()
        for label, node in zip(labels, acted_on, strict=True)
    }
    return Study(data.assign(environment=np.array(labels)[codes]), targets, truth)


def _acted_on(noise: Floats, kind: str, rng: np.random.Generator) -> tuple[Floats, Floats | float]:
    """The target's noise in an experiment, and the values that replace it, or NaN."""
    level = rng.choice([-1, 1]) * rng.uniform(0.8, 1.6)
    changed = level + rng.choice([0.6, 1.5]) * noise
    return changed, {"cut": changed, "hold": level, "change": np.nan}[kind]

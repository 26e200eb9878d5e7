"""A fitted structural causal model, and the questions that it answers."""

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..inputs.names import read_columns
from ..inputs.options import RandomState, as_seed, check_alpha
from ..inputs.stand_ins import StandIns
from ..inputs.table import Floats
from ..results.display import as_html
from ..results.files import FilePath
from ..results.graph import ResultGraph
from ..results.hidden_causes import HiddenCause
from . import anomalies, forecasts
from .answering import Answering
from .effects import Question, effect_table
from .history import in_context
from .model_file import MODEL_FILE, model_record, read_model
from .refits import Fits
from .rows import (
    Intervention,
    check_sample_size,
    read_intervention,
    read_rows,
    read_values,
)
from .stand_ins import rows_with_gaps
from .system import System

_N_DEFAULT_VALUES = 11


class StructuralModel:
    """A mechanism for each node of a DAG. Built by `fit_model` and `load_model`.

    Every answer assumes that the graph is right, and has every hidden cause of two columns. A
    question whose answer one of those would bias is a `ValueError` that names the cause. Values
    are in the user's units, labels and dtypes. Beyond the observed range of a parent, its child
    moves on in a straight line, with its mean slope over the bulk of that parent's rows.

    Attributes
    ----------
    graph : ResultGraph
        The DAG, less any edges at constant columns and row counters, with its ``hidden_causes``.
    kinds : dict of str to str
        How each column was taken.
    rows_used : dict of str to int
        The rows that each mechanism was fitted to.
    """

    def __init__(
        self, own: Fits, joint: Fits | None, learnt: bool, causes: Mapping[str, HiddenCause]
    ) -> None:
        system, dynamics = own.system, own.dynamics
        self._system, self._whole, self._dynamics, self._learnt = (
            system,
            own.whole,
            dynamics,
            learnt,
        )
        self._variables = system.variables[: dynamics.n_shown if dynamics else None]
        self._names = [variable.name for variable in self._variables]
        edges = [
            np.isin(range(len(self._names)), equation.parents) for equation in system.equations
        ]
        self.graph = ResultGraph(self._names, np.array(edges[: len(self._names)]).T)
        places = {name: j for j, name in enumerate(self._names) if j in system.mechanisms}
        self.graph._hidden = {
            name: HiddenCause(tuple(filter(places.__contains__, children)), chance)
            for name, (children, chance) in causes.items()
        }
        self._answering = Answering(own, joint, self.graph._named_causes())
        self.kinds = {variable.name: variable.kind for variable in self._variables}
        self.graph.kinds = self.kinds
        self.rows_used = {name: system.equations[j].n_rows for j, name in enumerate(self._names)}

    def sample(
        self, n: int, do: Intervention | None = None, *, random_state: RandomState = 0
    ) -> pd.DataFrame:
        """Draw new rows, as they would be observed or after an intervention.

        Parameters
        ----------
        n : int
            Number of rows. The result must have under 100 million cells.
        do : dict, optional
            For each column that is set, a value, or one for each row.
        random_state : int, numpy generator or None
            Seed of the draws.

        Returns
        -------
        DataFrame of shape (n, d)
        """
        n = check_sample_size(n, len(self._whole.variables))
        chosen = read_intervention(do, self._variables, pd.DataFrame(index=range(n)))
        question = self._answering.described("sample", chosen)
        system = self._answering.fits(question, chosen, range(len(self._names))).whole
        drawn = system.sample(n, chosen, np.random.default_rng(as_seed(random_state)))
        columns = zip(self._variables, drawn, strict=False)
        return pd.DataFrame({variable.name: variable.decoded(own) for variable, own in columns})

    def counterfactual(
        self,
        rows: ArrayLike,
        do: Intervention,
        *,
        stand_ins: StandIns = None,
        random_state: RandomState = 0,
    ) -> pd.DataFrame:
        """What each row would have been, had some columns been set.

        Assumes that a row keeps its noise, and so its rank among rows with the same parents. No
        data can check that. A discrete value fits a range of noise, so its counterfactual is a
        draw.

        Parameters
        ----------
        rows : DataFrame, or one row as a Series or dict
            With every node's column. Other columns come back as they are. A gap stays a gap, and is
            drawn from its mechanism for the sake of its children.
        do : dict
            For each column that is set, a value, or one for each row.
        stand_ins : list or dict, optional
            The values that mean "no value", as in `fit_model`. They become gaps.
        random_state : int, numpy generator or None
            Seed of the draws.

        Returns
        -------
        DataFrame
            With the rows' index. Only the set columns and their descendants change.
        """
        frame, places, factual, positions = self._read(rows, stand_ins)
        chosen, system = read_intervention(do, self._variables, frame), self._whole
        self._answering.check_counterfactual(chosen)
        rng = np.random.default_rng(as_seed(random_state))
        unknown = np.full((len(system.variables) - len(factual), len(frame)), np.nan)
        before = system.started(np.r_[factual, unknown], rng, positions)
        values, result = system.counterfactual(before, chosen, rng), frame.copy()
        for j in (j for j in (*chosen, *system.below(chosen)) if j < len(places)):
            own = values[j] if j in chosen else np.where(np.isnan(factual[j]), np.nan, values[j])
            result.isetitem(places[j], self._variables[j].decoded(own).set_axis(frame.index))
        return result

    def effect(
        self,
        treatment: str | int,
        outcome: str | int,
        values: ArrayLike | None = None,
        *,
        reference: object = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The mean outcome if every row's treatment were set to a value.

        The interval comes from refits on halves of the rows, which the first call makes. If the
        graph had probabilities, it also spans the other graphs that are likely enough for `level`.
        It widens where some rows could not have had the values, given what the effect adjusts
        for. Without such overlap, or with a confounder of too many classes, the call is refused.

        Parameters
        ----------
        treatment, outcome : str or int
            Columns' names, or positions. An outcome with two labels counts the later in sorted (or
            the categories') order as 1; ordered labels count as 0, 1, 2 and so on.
        values : list, optional
            Up to 10,000 of the treatment's. The default is all its values, or 11 across the middle
            95% of rows.
        reference : value, optional
            Report differences from the mean outcome at this value of the treatment.
        level : float
            The interval's coverage.

        Returns
        -------
        DataFrame
            A row per value: ``value``, ``mean``, ``low``, ``high``, and ``extrapolated``, which
            says that the value or the reference lies beyond the data. ``attrs["outcome"]`` names
            what was averaged.
        """
        (cause,) = read_columns("treatment", [treatment], self._names)
        (target,) = read_columns("outcome", [outcome], self._names)
        if cause == target:
            raise ValueError(
                f"{self._names[cause]!r} cannot be both the treatment and the outcome."
            )
        level = check_alpha(level, "level")
        variable = self._variables[cause]
        self._variables[target].measure()  # refuses an outcome that has no mean
        at = (
            variable.typical_values(_N_DEFAULT_VALUES)
            if values is None
            else read_values("values", values, variable)
        )
        count = len(at)
        if reference is not None:
            at = np.r_[at, read_values("reference", [reference], variable)]
        question = Question(cause, target, at, reference is not None)
        described = f"effect of {self._names[cause]!r} on {self._names[target]!r}"
        # A bias in the outcome's mean does not matter to an answer that the graph alone gives.
        asked = [] if question.is_settled(self._whole) else [target]
        fits = self._answering.fits(described, [cause], asked)
        return effect_table(fits, question, level, self._learnt)[:count]

    def forecast(
        self,
        history: ArrayLike,
        steps: int,
        do: Intervention | None = None,
        *,
        level: float = 0.95,
        stand_ins: StandIns = None,
    ) -> pd.DataFrame:
        """The steps that follow a history, as they would come or after an intervention.

        For a model of a lagged graph. Assumes that the mechanisms, and any trend or season, carry
        on. The bands hold the noise and the doubt about the mechanisms, from `effect`'s refits.

        Parameters
        ----------
        history : DataFrame
            The series, without lags, and with no gap in the last steps that the mechanisms need.
            Times and groups are in the columns that `cafpono_series` was given, or in the index.
            Rows that have times may be in any order.
        steps : int
            How many steps to go ahead.
        do : dict, optional
            For each column that is set, a value, or one for each step.
        level : float
            The chance that a band holds its step's value.
        stand_ins : list or dict, optional
            The values that mean "no value", as in `fit_model`. They become gaps.

        Returns
        -------
        DataFrame
            A row for each step, indexed by its time, and first by its group if there are groups.
            The columns are (name, "mean" | "low" | "high"). Labels count as in `effect`, and each
            unordered class is a 0/1 column "name = label", whose mean is its chance.
        """
        if not (dynamics := self._dynamics):
            raise ValueError(
                "forecast needs a model of a time series. Fit cafpono_series's graph, or one whose "
                "edges all end in the present to the table that with_lags makes."
            )
        steps, level = forecasts.check_steps(steps), check_alpha(level, "level")
        chosen = forecasts.read_paths(do, self._variables, dynamics, steps)
        question = self._answering.described("forecast", chosen)
        held = self._whole.at_every_step(chosen)
        fits = self._answering.fits(question, held, range(len(self._names)))
        systems = [fits.system, *fits.refits().halves]
        return forecasts.forecast(systems, dynamics, history, steps, chosen, level, stand_ins)

    def root_causes(self, rows: ArrayLike, *, stand_ins: StandIns = None) -> pd.DataFrame:
        """How surprising each value is, given its parents' values in the same row.

        Parameters
        ----------
        rows : DataFrame, or one row as a Series or dict
            With every node's column. A missing parent is averaged over.
        stand_ins : list or dict, optional
            The values that mean "no value", as in `fit_model`. They become gaps.

        Returns
        -------
        DataFrame
            With the rows' index and a column per node: minus the log chance of a value at least as
            unusual, so 3 is one in 20 and 7 is one in 1,000. A row's largest is the likeliest
            origin of its anomaly, and an anomaly in a hidden cause shows in its children. Gaps are
            NaN.
        """
        return self._by_cell(anomalies.surprises, rows, stand_ins)

    def log_density(self, rows: ArrayLike, *, stand_ins: StandIns = None) -> pd.DataFrame:
        """The log density of each value given its parents.

        Without hidden causes, a complete row's sum is its joint log density.

        Parameters
        ----------
        rows : DataFrame, or one row as a Series or dict
            With every node's column. A missing parent is averaged over.
        stand_ins : list or dict, optional
            The values that mean "no value", as in `fit_model`. They become gaps.

        Returns
        -------
        DataFrame
            With the rows' index and a column per node. A class, a count, a rounded value or a point
            mass has a log probability instead. Gaps are NaN.
        """
        return self._by_cell(anomalies.log_densities, rows, stand_ins)

    def to_dowhy(self) -> Any:  # noqa: ANN401
        """These mechanisms as a fitted model for DoWhy's ``gcm`` functions. Needs the extra.

        A model with hidden causes or earlier steps is refused: DoWhy would answer without them.
        DoWhy draws each root on its own, so there they lose their dependence on each other.

        Returns
        -------
        dowhy.gcm.InvertibleStructuralCausalModel
            Its counterfactuals are this model's. Where DoWhy refits a mechanism, it is fitted as
            in `fit_model`, without clusters, environments or stand-ins.
        """
        if children := self._answering.children:
            self._answering.refuse("to_dowhy", {j for own in children.values() for j in own})
        if self._dynamics:
            raise ValueError(
                "to_dowhy takes no time series, since DoWhy would not run through its earlier "
                "steps. Use this model's own effect, counterfactual or forecast."
            )
        if not find_spec("dowhy"):
            raise ImportError("to_dowhy needs DoWhy, the 'dowhy' extra: run pip install dowhy.")
        from .dowhy_model import invertible_model

        return invertible_model(self._system)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `load_model`.

        The file holds no rows, and no single row's value of a continuous column. It does reveal
        each column's distribution, their covariances, a discrete column's values, and any value
        that many rows share.

        Parameters
        ----------
        path : str or Path
            An existing file is replaced, atomically.
        """
        MODEL_FILE.write(path, self.__getstate__()["record"])

    def __getstate__(self) -> dict[str, Any]:
        """What a file holds, so that pickles share its format and hold no rows either."""
        answering = self._answering
        record = model_record(answering.own, answering.joint, self._learnt, answering.causes)
        return {"version": MODEL_FILE.version, "record": record}

    def __setstate__(self, state: dict[str, Any]) -> None:
        record = MODEL_FILE.migrated(state["record"], state["version"])
        StructuralModel.__init__(self, *read_model(record))

    def __repr__(self) -> str:
        lines = [f"StructuralModel: {len(self._names)} nodes"]
        names = [variable.name for variable in self._system.variables]
        for j in (j for j in self._system.order if j < len(self._names)):
            parents, parameters, n_rows, _ = self._system.equations[j]
            given = ", ".join(dict.fromkeys(names[i] for i in sorted(parents)))
            family = f"{parameters.family} in {given}" if parameters and given else "no parents"
            lines.append(f"{self._names[j]}: {self._variables[j].kind}, {family}, {n_rows:,} rows")
        return "\n  ".join([*lines, *self.graph._about_hidden()])

    def _repr_html_(self) -> str:
        return as_html(self)

    def _by_cell(
        self, measure: Callable[[System, Floats], Floats], rows: ArrayLike, stand_ins: StandIns
    ) -> pd.DataFrame:
        frame, places, values, _ = self._read(rows, stand_ins)
        return pd.DataFrame(
            measure(self._system, values)[: len(places)].T, frame.index, self._names
        )

    def _read(
        self, rows: ArrayLike, stand_ins: StandIns
    ) -> tuple[pd.DataFrame, list[int], Floats, Floats | None]:
        """The frame, the nodes' places in it, all variables' values, and any positions in time."""
        frame, places = read_rows(rows, self._variables)
        frame, values = rows_with_gaps(frame, places, self._system, stand_ins, range(len(places)))
        if not self._dynamics:
            return frame, places, values, None
        return frame, places, *in_context(frame, values, self._dynamics)


def load_model(path: FilePath) -> StructuralModel:
    """Open a file that `StructuralModel.save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    StructuralModel
        It gives the answers that the saved one gave.

    Raises
    ------
    ValueError
        If the file is damaged, was edited, or comes from a newer release.
    """
    return StructuralModel(*read_model(MODEL_FILE.read(path)))

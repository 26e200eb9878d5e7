"""A system as DoWhy's invertible causal model. Importing this module needs DoWhy."""

from copy import copy
from typing import Self

import networkx as nx
import numpy as np
import pandas as pd
from dowhy import gcm
from dowhy.gcm.causal_mechanisms import (
    ClassifierFCM,
    InvertibleFunctionalCausalModel,
    ProbabilityEstimatorModel,
    StochasticModel,
)
from dowhy.gcm.causal_models import PARENTS_DURING_FIT
from dowhy.gcm.ml import ClassificationModel
from scipy.special import softmax

from ..inputs.counters import measured_columns
from ..inputs.readers import read_table
from ..inputs.table import Floats
from ..mechanisms.fitted import CategoricalMechanism, NumericMechanism
from .fit import fit_model
from .rows import check_sample_size
from .system import Equation, System
from .variables import Variable


def invertible_model(system: System) -> gcm.InvertibleStructuralCausalModel:
    """With every mechanism set, and marked as fitted."""
    names = [variable.name for variable in system.variables]
    model = gcm.InvertibleStructuralCausalModel(
        nx.relabel_nodes(system.dag, dict(enumerate(names)))
    )
    for j, name in enumerate(names):
        kind = _conditional(system.variables[j]) if system.equations[j].parents else Root
        model.set_causal_mechanism(name, kind(system, j))
        model.graph.nodes[name][PARENTS_DURING_FIT] = sorted(model.graph.predecessors(name))
    return model


def _conditional(variable: Variable) -> type["Conditional"]:
    """Plain numbers are quantities to DoWhy, even if they are only 0 and 1."""
    if variable.type.labels or variable.type.unordered:
        return Classifier
    return Boolean if variable.type.dtype.startswith("bool") else Conditional


def _column(variable: Variable, cells: np.ndarray) -> pd.Series:
    """DoWhy's arrays have lost their dtypes. A label that is new to a Categorical comes last."""
    column = pd.Series(np.ravel(cells)).infer_objects()
    if variable.type.categories is None:
        return column
    categories = dict.fromkeys([*variable.type.categories, *column.dropna().unique().tolist()])
    return column.astype(pd.CategoricalDtype(list(categories), variable.type.ordered))


class Share(float):
    """A row's noise as a uniform number, with the several numbers that its counterfactual needs."""

    noise: Floats


class _Fitted:
    """DoWhy's models draw from numpy's global generator, which is how its users seed them."""

    def __init__(self, system: System, column: int) -> None:
        self._system, self._column = system, column
        self._variable = system.variables[column]

    def clone(self) -> Self:
        """A refit replaces the system and never changes it, so copies can share it."""
        return copy(self)

    @staticmethod
    def _generator() -> np.random.Generator:
        return np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002

    def _decoded(self, values: Floats) -> np.ndarray:
        """DoWhy takes a column for categorical if its cells are text or booleans."""
        column = self._variable.decoded(values)
        decoded = column.to_numpy(object) if self._variable.type.labels else column.tolist()
        return np.array(decoded).reshape(-1, 1)


class Root(_Fitted, StochasticModel):
    """A column without parents."""

    def fit(self, X: np.ndarray) -> None:
        """Learn the distribution of other rows."""
        frame = pd.DataFrame({self._variable.name: _column(self._variable, X)})
        table = read_table(frame, None, "drop", ())
        if measured_columns(table):
            system = fit_model(frame, [[0]], missing="drop", stand_ins=())._system
        else:
            system = System([Variable.of(table, 0, None)], [Equation([], None, 0, 0.0)])
        _Fitted.__init__(self, system, 0)

    def draw_samples(self, num_samples: int) -> np.ndarray:
        """Shape (n, 1)."""
        check_sample_size(num_samples, len(self._system.variables))
        shares = self._generator().random(num_samples)
        return self._decoded(
            self._system.quantile(self._column, shares, np.empty((0, num_samples)))
        )


class Conditional(_Fitted, InvertibleFunctionalCausalModel):
    """DoWhy needs one number of noise a row, so classes and point masses get a uniform share."""

    # Set by a refit, whose equation leaves out any parent that was constant in its rows.
    _refitted_on: list[Variable] | None = None

    def __init__(self, system: System, column: int) -> None:
        _Fitted.__init__(self, system, column)
        self._mechanism = system.mechanisms[column]
        self._numeric = isinstance(self._mechanism, NumericMechanism)

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        """Choose and fit a mechanism for other rows, as `fit_model` does."""
        name, given = self._variable.name, self._given()
        if len(cells := X.reshape(len(X), -1).T) != len(given):
            raise ValueError(f"The parents of {name!r} have changed. Call fit_model again.")
        columns = {own.name: _column(own, c) for own, c in zip(given, cells, strict=True)}
        frame = pd.DataFrame(columns | {name: _column(self._variable, Y)})
        graph = nx.DiGraph([(own.name, name) for own in given])
        system = fit_model(frame, graph, missing="drop", stand_ins=())._system
        if not system.equations[-1].parents:
            raise ValueError(f"{name!r} cannot be refitted: it or all its parents never vary here.")
        Conditional.__init__(self, system, len(given))
        self._refitted_on = list(system.variables[:-1])

    def draw_noise_samples(self, num_samples: int) -> np.ndarray:
        """Shape (n, 1)."""
        check_sample_size(num_samples, len(self._system.variables))
        rng = self._generator()
        drawn = (
            self._mechanism.draw_noise(num_samples, rng)
            if self._numeric
            else rng.random(num_samples)
        )
        return drawn[:, None]

    def evaluate(self, parent_samples: np.ndarray, noise_samples: np.ndarray) -> np.ndarray:
        """The effect, shape (n, 1)."""
        cells, parents = np.ravel(noise_samples), self._parents(parent_samples)
        apply = self._mechanism.effect if self._numeric else self._mechanism.quantile
        effect = apply(cells.astype(float), parents)
        if cells.dtype == object and (rows := [k for k, c in enumerate(cells) if type(c) is Share]):
            noise = np.column_stack([cell.noise for cell in cells[rows]])
            effect[rows] = self._mechanism.effect(noise, parents[:, rows])
        return self._decoded(self._variable.recordable(effect))

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        """The noise, shape (n, 1)."""
        effect = self._variable.encoded(pd.Series(np.ravel(target_samples)))
        row = effect, self._parents(parent_samples), self._generator()
        if self._numeric:
            return self._mechanism.noise(*row)[:, None]
        shares = self._mechanism.share(*row)
        if self._variable.kind == "binary":
            return shares[:, None]
        cells = np.array(list(map(Share, shares)), object)
        for cell, noise in zip(cells, self._mechanism.noise(*row).T, strict=True):
            cell.noise = noise
        return cells[:, None]

    def _given(self) -> list[Variable]:
        """DoWhy sorts the parents by name."""
        parents = [self._system.variables[j] for j in self._system.equations[self._column].parents]
        return self._refitted_on or sorted(parents, key=lambda own: own.name)

    def _parents(self, samples: np.ndarray) -> Floats:
        names = [own.name for own in self._given()]
        frame = pd.DataFrame(np.reshape(samples, (-1, len(names))), columns=names).infer_objects()
        parents = [self._system.variables[j] for j in self._system.equations[self._column].parents]
        return np.array([parent.encoded(frame[parent.name]) for parent in parents])


class _WithClasses(Conditional, ProbabilityEstimatorModel):
    """A column whose causes DoWhy measures by its classes' probabilities."""

    @property
    def classifier_model(self) -> "_Classes":
        """As DoWhy's own classifiers have."""
        return _Classes(self)

    def estimate_probabilities(self, parent_samples: np.ndarray) -> Floats:
        """Shape (n, classes)."""
        return self.classifier_model.predict_probabilities(parent_samples)


class Boolean(_WithClasses):
    """No ClassifierFCM, whose booleans `average_causal_effect` recodes in a read-only array."""

    def clone(self) -> "Classifier":
        """`evaluate_causal_model` scores clones, and needs a ClassifierFCM to predict classes."""
        twin = Classifier(self._system, self._column)
        twin._refitted_on = self._refitted_on
        return twin


class Classifier(_WithClasses, ClassifierFCM):
    """A column of labels."""

    def get_class_names(self, class_indices: np.ndarray) -> list[object]:
        """The labels at some places among the probabilities."""
        classes = self.classifier_model.classes
        return [classes[k] for k in class_indices]

    def __repr__(self) -> str:
        return f"Classifier of {self._variable.name!r}"


class _Classes(ClassificationModel):
    """What DoWhy asks of a classifier. Its own sort their classes, and count the second as 1."""

    def __init__(self, owner: _WithClasses) -> None:
        self._owner, self._levels = owner, np.array(owner._variable.levels)
        labels = owner._decoded(self._levels)[:, 0]
        self._order = np.argsort(list(map(str, labels)))
        self._labels = labels[self._order]

    @property
    def classes(self) -> list[object]:
        return list(self._labels.tolist())

    def predict_probabilities(self, X: np.ndarray) -> Floats:
        mechanism, parents = self._owner._mechanism, self._owner._parents(X)
        if isinstance(mechanism, CategoricalMechanism):
            return np.exp(mechanism.log_shares(parents))[self._order].T
        # An ordered label that no row had gives its chance to the nearest one, as in a draw.
        values = self._levels
        if isinstance(mechanism, NumericMechanism) and (step := mechanism.coding.step):
            values = np.arange(values[0], values[-1] + step / 2, step)
        logs = [mechanism.log_density(np.full(parents.shape[1], v), parents) for v in values]
        recorded = self._owner._variable.recordable(values)[:, None] == self._levels[self._order]
        chances: Floats = softmax(logs, axis=0).T @ recorded
        return chances

    def predict(self, X: np.ndarray) -> np.ndarray:
        likeliest: np.ndarray = self._labels[self.predict_probabilities(X).argmax(1), None]
        return likeliest

    def fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        self._owner.fit(X, Y)
        _Classes.__init__(self, self._owner)

    def clone(self) -> "_Classes":
        return _Classes(self._owner.clone())

"""A system as DoWhy's invertible causal model. Importing this module needs DoWhy."""

from typing import NoReturn, Self

import networkx as nx
import numpy as np
import pandas as pd
from dowhy import gcm
from dowhy.gcm.causal_mechanisms import InvertibleFunctionalCausalModel, StochasticModel
from dowhy.gcm.causal_models import PARENTS_DURING_FIT

from ..inputs.table import Floats
from ..mechanisms.fitted import NumericMechanism
from .rows import check_sample_size
from .system import System


def invertible_model(system: System) -> gcm.InvertibleStructuralCausalModel:
    """With every mechanism set, and marked as fitted."""
    names = [variable.name for variable in system.variables]
    model = gcm.InvertibleStructuralCausalModel(
        nx.relabel_nodes(system.dag, dict(enumerate(names)))
    )
    for j, name in enumerate(names):
        kind = Conditional if system.equations[j].parents else Root
        model.set_causal_mechanism(name, kind(system, j))
        model.graph.nodes[name][PARENTS_DURING_FIT] = sorted(model.graph.predecessors(name))
    return model


class _Fitted:
    """DoWhy's models draw from numpy's global generator, which is how its users seed them."""

    def __init__(self, system: System, column: int) -> None:
        self._system, self._column = system, column
        self._variable = system.variables[column]

    def fit(self, *rows: np.ndarray, **named: np.ndarray) -> NoReturn:
        """Refuse, since a refit would have to change every column's scales."""
        raise NotImplementedError("This model is fitted already. For new data, call fit_model.")

    def clone(self) -> Self:
        """It never changes, so it is its own copy."""
        return self

    @staticmethod
    def _generator() -> np.random.Generator:
        return np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002

    def _decoded(self, values: Floats) -> np.ndarray:
        """DoWhy takes a column for categorical if its cells are text or booleans."""
        dtype = object if self._variable.type.labels else None
        decoded: np.ndarray = np.array(self._variable.decoded(values).tolist(), dtype)
        return decoded.reshape(-1, 1)


class Root(_Fitted, StochasticModel):
    """A column without parents."""

    def draw_samples(self, num_samples: int) -> np.ndarray:
        """Shape (n, 1)."""
        check_sample_size(num_samples, len(self._system.variables))
        shares = self._generator().random(num_samples)
        return self._decoded(
            self._system.quantile(self._column, shares, np.empty((0, num_samples)))
        )


class Conditional(_Fitted, InvertibleFunctionalCausalModel):
    """DoWhy needs one number of noise a row, so classes and point masses get a uniform share."""

    def __init__(self, system: System, column: int) -> None:
        super().__init__(system, column)
        self._mechanism = system.mechanisms[column]
        self._numeric = isinstance(self._mechanism, NumericMechanism)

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
        apply = self._mechanism.effect if self._numeric else self._mechanism.quantile
        effect = apply(np.ravel(noise_samples).astype(float), self._parents(parent_samples))
        return self._decoded(self._variable.recordable(effect))

    def estimate_noise(self, target_samples: np.ndarray, parent_samples: np.ndarray) -> np.ndarray:
        """The noise, shape (n, 1)."""
        effect = self._variable.encoded(pd.Series(np.ravel(target_samples)))
        invert = self._mechanism.noise if self._numeric else self._mechanism.share
        return invert(effect, self._parents(parent_samples), self._generator())[:, None]

    def _parents(self, samples: np.ndarray) -> Floats:
        """DoWhy sorts the parents by name."""
        parents = [self._system.variables[j] for j in self._system.equations[self._column].parents]
        names = sorted(parent.name for parent in parents)
        frame = pd.DataFrame(np.reshape(samples, (-1, len(names))), columns=names)
        return np.array([parent.encoded(frame[parent.name]) for parent in parents])

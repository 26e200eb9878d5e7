"""Which of a system's answers stay right when some of its columns share hidden causes."""

from collections.abc import Collection, Iterable, Sequence

import networkx as nx
import numpy as np

from .system import System

# The node that says whether columns are set or only observed. Columns are numbers, and hidden
# causes are text.
_REGIME = -1


class Confounding:
    """A system's DAG, with a root for each hidden cause. `causes` has names and children.

    A mechanism is fitted to a column's distribution given its parents, as observed. Each check is
    a d-separation under which that distribution is also the one that a question needs. They
    suffice, but another estimator may identify an answer that fails them.
    """

    def __init__(self, system: System, causes: Sequence[tuple[str, Sequence[int]]]) -> None:
        self._order, self._causes, self._dag = system.order, causes, system.dag.copy()
        self._dag.add_edges_from((str(k), j) for k, (_, own) in enumerate(causes) for j in own)

    def joint_dag(self) -> np.ndarray:
        """The DAG (d, d), with edges for the dependences that the hidden causes leave."""
        edges = nx.to_numpy_array(self._dag, range(len(self._order))) > 0
        for place, j in enumerate(self._order):
            if self.causes_of([j]):
                earlier = set(self._order[:place])
                for i in earlier:
                    edges[i, j] = not nx.is_d_separator(self._dag, i, j, earlier - {i})
        return edges

    def causes_of(self, columns: Collection[int]) -> list[str]:
        """The hidden causes that have a child among some columns."""
        return list(dict.fromkeys(name for name, own in self._causes if set(own) & set(columns)))

    def biased(self, system: System, do: Collection[int], columns: Iterable[int]) -> list[int]:
        """The columns whose distribution given their parents changes when those in `do` are set.

        Observed parents can say something of a hidden cause that set ones do not.
        """
        dag = self._dag.copy()
        dag.add_node(_REGIME)
        dag.add_edges_from((_REGIME, j) for j in do)
        return [
            j
            for j in columns
            if not nx.is_d_separator(dag, _REGIME, j, set(system.equations[j].parents))
        ]

    def misdrawn(self, system: System, do: Collection[int], outcomes: Iterable[int]) -> list[int]:
        """The columns at fault, if the system draws the outcomes from a wrong joint distribution.

        Working up from the outcomes, each column is replaced by its parents. Given those, it must
        be independent of the other columns that are still needed, as its draw will be.
        """
        dag = self._dag.copy()
        dag.remove_nodes_from(do)
        needed, drawn, dependent = set(outcomes) - set(do), [], []
        for j in reversed(system.order):
            if j in needed:
                parents = set(system.equations[j].parents) - set(do)
                if not nx.is_d_separator(dag, j, needed - parents - {j}, parents):
                    dependent.append(j)
                drawn.append(j)
                needed = needed - {j} | parents
        return self.biased(system, do, drawn) or dependent

"""Pickles that outlive the package's layout.

A new pickle names a class by its key in `_CLASSES`, through `blank`, so only this module must stay
where it is. A pickle from an earlier release may name the module that held the class then, and
`_MOVED` serves those names.
"""

import copyreg
import sys
from types import ModuleType

from .checks.graph_check import GraphCheck
from .checks.graph_comparison import GraphComparison
from .estimation.effect_estimate import EffectEstimate
from .interop.named_knowledge import NamedQuery
from .invariance.classifier import InvariantClassifier
from .invariance.models import Gate, RegressionModel, SinglePrecision
from .invariance.regressor import InvariantRegressor
from .invariance.scaling import Scaler
from .lcit import LCIT
from .mechanisms.parameters import Parameters
from .metrics import Comparison, SummaryComparison
from .paper.settings import PaperRecipe
from .results.consensus_graph import ConsensusGraph
from .results.decided_graph import DecidedGraph
from .results.edge_stability import EdgeStability
from .results.graph import ResultGraph
from .results.hidden_causes import HiddenCause
from .results.ordered_graph import OrderedGraph
from .results.pair_graph import DirectionFit, PairGraph
from .results.parent_graph import ParentGraph
from .results.series_graph import SeriesGraph
from .simulate import Experiment, Simulation, Study
from .structural.model import StructuralModel

# The keys are part of the format, so they stay when a class is renamed.
_CLASSES: dict[str, type] = {
    "Comparison": Comparison,
    "ConsensusGraph": ConsensusGraph,
    "DecidedGraph": DecidedGraph,
    "DirectionFit": DirectionFit,
    "EdgeStability": EdgeStability,
    "EffectEstimate": EffectEstimate,
    "Experiment": Experiment,
    "Gate": Gate,
    "GraphCheck": GraphCheck,
    "GraphComparison": GraphComparison,
    "HiddenCause": HiddenCause,
    "InvariantClassifier": InvariantClassifier,
    "InvariantRegressor": InvariantRegressor,
    "LCIT": LCIT,
    "NamedQuery": NamedQuery,
    "OrderedGraph": OrderedGraph,
    "PairGraph": PairGraph,
    "PaperRecipe": PaperRecipe,
    "Parameters": Parameters,
    "ParentGraph": ParentGraph,
    "RegressionModel": RegressionModel,
    "ResultGraph": ResultGraph,
    "Scaler": Scaler,
    "SeriesGraph": SeriesGraph,
    "Simulation": Simulation,
    "SinglePrecision": SinglePrecision,
    "StructuralModel": StructuralModel,
    "Study": Study,
    "SummaryComparison": SummaryComparison,
}
_KEYS = {kind: key for key, kind in _CLASSES.items()}

# A name that is not in `_CLASSES` was a working part of an LCIT, which now rebuilds its own.
_MOVED = {
    "flows": [],
    "flows.adam": ["Schedule"],
    "independence.columns": ["Column"],
    "independence.fast_lcit": ["FastLcit", "_size_in_bytes"],
    "independence.paper_lcit": ["PaperLcit"],
    "inputs": ["Table"],
    "interop.consensus_graph": ["ConsensusGraph"],
    "interop.graph": ["ResultGraph"],
    "interop.lcit": ["LCIT"],
    "interop.ordered_graph": ["OrderedGraph"],
    "interop.pair_graph": ["DirectionFit", "PairGraph"],
    "interop.parent_graph": ["ParentGraph"],
    "interop.result_file": ["ResultFile"],
    "mechanisms.stack": ["Parameters"],
    "recipes": ["PaperRecipe"],
    "search.edge_frequencies": ["EdgeStability"],
    "simulate.post_nonlinear": ["Simulation"],
}


class _Retired:
    """Holds the attributes of an object whose class is gone."""

    def __new__(cls, *fields: object) -> "_Retired":
        return super().__new__(cls)


def blank(key: str, *fields: object) -> object:
    """An instance for pickle to fill in. Only named tuples and text have `fields`."""
    # Earlier releases had a class for names with a backslash.
    kind = str if key == "BackslashedName" else _CLASSES[key]
    return kind.__new__(kind, *fields)


def _reduce(instance: object) -> tuple[object, ...]:
    fields = instance if isinstance(instance, tuple) else ()
    return blank, (_KEYS[type(instance)], *fields), instance.__getstate__()


def register() -> None:
    """Route new pickles through `blank`, and make the moved names importable."""
    for kind in _KEYS:
        copyreg.pickle(kind, _reduce)  # type: ignore[arg-type]
    for path, names in _MOVED.items():
        full_path = f"{__package__}.{path}"
        module = sys.modules.setdefault(full_path, ModuleType(full_path))
        vars(module).update({name: _CLASSES.get(name, _Retired) for name in names})

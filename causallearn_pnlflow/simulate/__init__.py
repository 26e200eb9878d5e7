"""Seeded data sets whose causal graph is known."""

from .experiments import Study, experiments
from .graphs import graph, sensors
from .interventions import Experiment, environments
from .pairs import pair
from .parts import Simulation

__all__ = [
    "Experiment",
    "Simulation",
    "Study",
    "environments",
    "experiments",
    "graph",
    "pair",
    "sensors",
]

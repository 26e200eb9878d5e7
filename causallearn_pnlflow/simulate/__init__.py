"""Seeded data sets whose causal graph is known."""

from .interventions import Experiment, environments
from .post_nonlinear import Simulation, graph, pair

__all__ = ["Experiment", "Simulation", "environments", "graph", "pair"]

from itertools import combinations, permutations

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel

from causallearn_pnlflow.independence.exact_hsic import vector_hsic
from causallearn_pnlflow.invariance.models import Gate
from causallearn_pnlflow.invariance.objective import BatchOutput, Objective, wasserstein


def test_the_penalty_is_the_trace_formula_less_its_mean_over_all_pairings(rng):
    a, b, centring = rng.normal(size=(5, 1)), rng.normal(size=(5, 3)), np.eye(5) - 1 / 5
    left = centring @ rbf_kernel(a, gamma=0.5) @ centring
    traces = [np.trace(left @ rbf_kernel(rows, gamma=0.5)) / 5**2 for rows in permutations(b)]
    penalty = vector_hsic(torch.tensor(a), torch.tensor(b))
    assert penalty == pytest.approx(traces[0] - np.mean(traces))


def test_the_wasserstein_term_averages_over_pairs_of_environments(rng):
    residuals = rng.normal(size=(3, 20))
    distances = [np.mean((a - b) ** 2) for a, b in combinations(np.sort(residuals), 2)]
    assert wasserstein(torch.tensor(residuals)) == pytest.approx(np.mean(distances))


def test_the_worst_environment_counts_and_gates_cost_after_the_warm_up():
    outcome = BatchOutput(torch.tensor([1.0, 1, 2, 4]), torch.zeros(4), torch.zeros(4, 1), 2.0)
    assert [Objective(0, 0, 0.5)(outcome, 2, progress) for progress in (0.1, 0.9)] == [3, 4]


def test_a_gate_learns_on_its_ramp_and_ends_all_or_nothing():
    gate = Gate(200)
    mask = gate(torch.ones(200))
    mask.sum().backward()
    assert (mask.min(), mask.max()) == (0, 1)
    assert torch.equal(gate.slow_logits.grad > 0, (mask > 0) & (mask < 1))
    gate.slow_logits.data[:50] = 0.01
    assert gate.eval()(torch.ones(200)).tolist() == [1] * 50 + [0] * 150

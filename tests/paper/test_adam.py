import numpy as np
import pytest
import torch

from causallearn_pnlflow import PaperRecipe
from causallearn_pnlflow.paper.adam import Schedule, train
from causallearn_pnlflow.paper.model import fit_paper_model
from causallearn_pnlflow.paper.networks import Member


def squared_error(parameters, rows):
    return (rows[:, 0] - parameters[0] * rows[:, 1]).square()


def fit_slopes(rows, validation, seeds, schedule):
    generators = [np.random.default_rng(seed) for seed in seeds]
    start = [torch.zeros(len(rows), 1, dtype=torch.float64)]
    return train(squared_error, start, rows, validation, generators, schedule)[0]


def lines(slopes, rng):
    x = rng.normal(size=60)
    return torch.tensor(np.array([[slope * x + 0.1 * rng.normal(size=60), x] for slope in slopes]))


def test_matches_torchs_adam_with_clipping_by_value(rng):
    rows = lines([0.9], rng)
    slope = torch.zeros(1, 1, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([slope], lr=0.02)
    for _ in range(35):
        optimiser.zero_grad()
        squared_error([slope], rows).mean().backward()
        torch.nn.utils.clip_grad_value_([slope], 1.0)
        optimiser.step()
    torch.testing.assert_close(fit_slopes(rows, rows, [0], Schedule(0.02, 60, 35, 5)), slope)


def test_members_are_seeded_clipped_and_stopped_on_their_own(rng):
    rows, validation = lines([0.05, 300, -1], rng), lines([0.05, 300, -0.5], rng)
    schedule = Schedule(0.01, 16, 60, 3)
    stacked = fit_slopes(rows, validation, range(3), schedule)
    for j in range(3):
        alone = fit_slopes(rows[j : j + 1], validation[j : j + 1], [j], schedule)
        torch.testing.assert_close(stacked[j], alone[0])
    # The last member passed its validation optimum, stopped, and was put back.
    assert float(stacked[2]) == pytest.approx(-0.5, abs=0.04)


def test_a_model_alone_matches_itself_beside_a_wider_one(rng):
    x, z, e = rng.normal(size=(3, 200))

    def fit(*inputs):
        members = [Member(x**2 + e, np.array(i), np.random.default_rng(len(i))) for i in inputs]
        return fit_paper_model(members, torch.arange(120), PaperRecipe(epochs=30))[0][-1]

    torch.testing.assert_close(fit([x, z], [x]), fit([x]), atol=1e-4, rtol=1e-4)


def test_divergence_is_an_error(rng):
    rows = lines([1, 1], rng)
    with pytest.raises(RuntimeError, match="diverged"):
        fit_slopes(rows, rows, [0, 1], Schedule(1e300, 16, 5, 3))

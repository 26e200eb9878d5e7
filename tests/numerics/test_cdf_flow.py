import numpy as np
import torch

from causallearn_pnlflow.numerics.cdf_flow import (
    N_TERMS,
    Flow,
    flow_jacobian,
    flow_slopes,
    flow_terms,
    grid_counts,
    term_slopes,
)
from causallearn_pnlflow.numerics.cosines import cosines
from causallearn_pnlflow.numerics.ranks import score_grid


def test_slopes_match_differences_and_any_positive_mix_increases_everywhere(rng):
    points = torch.linspace(-40, 40, 801, dtype=torch.float64)
    weights = torch.tensor(rng.exponential(size=N_TERMS))
    slopes = weights @ term_slopes(points)
    rises = weights @ (flow_terms(points + 1e-6) - flow_terms(points - 1e-6)) / 2e-6
    torch.testing.assert_close(slopes, rises)
    assert slopes.min() > 0


def test_the_table_of_slopes_follows_the_exact_ones_in_the_tails_too(rng):
    weights, scores = (
        rng.exponential(size=(2, N_TERMS)),
        torch.tensor(3 * rng.normal(size=(2, 500))),
    )
    exact = (torch.tensor(weights)[:, None] @ term_slopes(scores))[:, 0]
    torch.testing.assert_close(flow_slopes(weights, scores), exact, rtol=5e-4, atol=0)


def test_the_inverse_undoes_the_flow_on_the_whole_line(rng):
    points, weights = (
        torch.linspace(-40, 40, 801).double(),
        torch.tensor(rng.exponential(size=N_TERMS)),
    )
    flow = Flow(weights, np.array([-3.0, 3.5]))
    np.testing.assert_allclose(flow.inverse(flow.forward(points.numpy())[0]), points, atol=1e-7)


def test_bins_stand_in_for_weighted_rows(rng):
    weights = torch.tensor(rng.exponential(size=(1, N_TERMS)))
    scores, rows = score_grid(1000, torch.device("cpu")), torch.tensor(rng.uniform(0, 2, 1000))
    exact = (weights @ term_slopes(scores)).log() @ rows
    assert (
        abs(
            flow_jacobian(grid_counts(scores[None], rows[None])).log_total(weights.numpy())
            - float(exact)
        )
        < 1
    )


def test_the_recurrence_gives_cosines(rng):
    angles = rng.uniform(0, np.pi, (2, 50))
    expected = np.cos(angles[:, None] * np.arange(1, 61)[:, None])
    np.testing.assert_allclose(cosines(torch.tensor(angles), 60), expected, atol=1e-10)

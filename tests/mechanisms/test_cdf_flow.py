import torch

from causallearn_pnlflow.mechanisms.cdf_flow import N_TERMS, binned_slopes, flow_terms
from causallearn_pnlflow.numerics.ranks import score_grid

CPU = torch.device("cpu")


def test_slopes_match_autograd_and_any_positive_mix_increases_everywhere(rng):
    points = torch.linspace(-40, 40, 801, dtype=torch.float64, requires_grad=True)
    weights = torch.tensor(rng.exponential(size=N_TERMS))
    values, slopes = flow_terms(points)
    (derivative,) = torch.autograd.grad((weights @ values).sum(), points)
    torch.testing.assert_close(weights @ slopes, derivative)
    assert derivative.min() > 0


def test_bins_stand_in_for_the_rows(rng):
    weights = torch.tensor(rng.exponential(size=N_TERMS))
    slopes, counts = binned_slopes(score_grid(1000, CPU))
    exact = (weights @ flow_terms(score_grid(1000, CPU))[1]).log().sum()
    assert counts.sum() == 1000
    assert abs((weights @ slopes[0]).log() @ counts - exact) < 0.5

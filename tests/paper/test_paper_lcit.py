import pandas as pd
import pytest
import torch
from torch import nn

from causallearn_pnlflow import LCIT, PaperRecipe, cafpono_order
from causallearn_pnlflow.paper.lcit import normalised_network


def test_the_network_is_torchs_own_in_training_and_after():
    generator = torch.Generator().manual_seed(0)
    norms = [nn.BatchNorm1d(size, momentum=1) for size in (4, 5)]
    reference = nn.Sequential(nn.Linear(3, 4), norms[0], nn.LeakyReLU(), nn.Linear(4, 5), norms[1])
    for parameter in reference.parameters():
        nn.init.normal_(parameter, generator=generator)
    parameters = [p.reshape(1, len(p), -1) for p in reference.parameters()]
    training, new = (torch.randn(1, 3, n, generator=generator) for n in (20_000, 7))
    found = normalised_network(parameters, training, training)
    torch.testing.assert_close(found[0].T, reference(training[0].T), atol=1e-3, rtol=1e-3)
    found = normalised_network(parameters, new, training)
    torch.testing.assert_close(found[0].T, reference.eval()(new[0].T), atol=1e-3, rtol=1e-3)


def test_a_column_that_clipping_erases_is_refused_by_name(rng):
    rare, (a, b) = rng.random(500) < 0.015, rng.normal(size=(2, 500))
    data, short = (
        pd.DataFrame({"rare": rare, "a": a + 5 * rare, "b": b}),
        PaperRecipe(lcit_epochs=2),
    )
    test = LCIT(data, recipe=short)
    for query in (("rare", "a"), ("a", "rare", ["b"]), ("a", "b", ["rare"])):
        with pytest.raises(ValueError, match="erases all variation in 'rare'"):
            test(*query)
    assert test("a", "b") > 0.01
    with pytest.raises(ValueError, match="erases all variation in 'rare'"):
        cafpono_order(data, recipe=short, show_progress=False)

import dataclasses
import sys

import numpy as np
import pytest
import torch
from scipy.stats import pearsonr

from causallearn_pnlflow import LCIT, PaperRecipe, cafpono_order, cafpono_pair, prune_order
from causallearn_pnlflow.paper.lcit import PaperLcit, fisher_z

BRIEF = PaperRecipe(epochs=150, learning_rate=0.01)


def test_pair_score_is_the_difference_of_held_out_hsic(chain):
    graph = cafpono_pair(chain.a, chain.b, recipe=BRIEF)
    assert graph.score > 0
    assert graph.score == pytest.approx(graph.backward.hsic - graph.forward.hsic)
    assert cafpono_pair(chain.b, chain.a, recipe=BRIEF).score == -graph.score
    assert cafpono_pair(chain.a * 1e150, chain.b, recipe=BRIEF).score == pytest.approx(graph.score)


def test_orders_and_prunes_by_algorithms_2_and_3_alone(chain, monkeypatch):
    def forbidden(*args):
        raise AssertionError("a step of the fast recipe ran")

    for step in ("LocalScore.__init__", "FastLcit.__init__", "ScoredTable.__init__"):
        monkeypatch.setattr(f"causallearn_pnlflow.search.scored_table.{step}", forbidden)
    batches, ask = [], PaperLcit.__call__
    monkeypatch.setattr(PaperLcit, "__call__", lambda s, q: batches.append(q) or ask(s, q))
    graph = cafpono_order(chain, recipe=BRIEF, show_progress=False)
    assert graph.order == ["a", "b", "c"]
    assert [sorted(len(query.given) for query in batch) for batch in batches] == [[0, 1, 1]]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_lcit_separates_a_chain_whatever_the_callers_grad_mode(mode, rng):
    test = LCIT(rng.normal(size=(300, 3)).cumsum(axis=1), recipe="paper")
    with mode():
        assert test(0, 2, [1]) > 0.01
        assert test(1, 2, [0]) < 1e-6


def test_fisher_z_agrees_with_scipy(rng):
    pair = rng.normal(size=(2, 500))
    assert fisher_z(torch.tensor(pair)) == pytest.approx(pearsonr(*pair).pvalue, abs=0.002)


def test_divergence_never_becomes_a_score(chain):
    with pytest.raises(RuntimeError, match="diverged"):
        cafpono_pair(chain.a, chain.b, recipe=PaperRecipe(learning_rate=1e6))


def test_recipes_are_frozen_and_checked(chain):
    with pytest.raises(dataclasses.FrozenInstanceError):
        BRIEF.epochs = 1
    for bad in ({"epochs": 0}, {"hidden_size": 2.5}, {"learning_rate": np.nan}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            PaperRecipe(**bad)
    with pytest.raises(ValueError, match="recipe"):
        cafpono_pair(chain.a, chain.b, recipe="published")


def test_cam_prunes_additive_mechanisms(rng):
    a, b, c, e = rng.normal(size=(4, 500))
    data = np.column_stack([a, b, c, np.sin(2 * a) + c**2 + e])
    graph = prune_order(data, range(4), indep_test="cam", show_progress=False)
    assert set(graph.to_networkx().edges) == {("X1", "X4"), ("X3", "X4")}


def test_cam_without_pygam_says_what_to_install(chain, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygam", None)
    with pytest.raises(ImportError, match="pip install pygam"):
        cafpono_order(chain, indep_test="cam")

"""A parent with no effect must earn no evidence, whatever the kinds and units of the columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.column_kinds import KINDS
from benchmarks.score_level import null_evidence, unrelated_table
from causallearn_pnlflow import cafpono_order, cafpono_pair, simulate


@pytest.mark.parametrize("effect", KINDS)
def test_a_parent_without_effect_gets_no_evidence(effect):
    evidence = [row["evidence"] for row in null_evidence(effect, 300, 0)]
    # A Bayes factor under the null exceeds e**8 once in 3,000 times at most.
    assert max(evidence) < 8
    assert np.median(evidence) < 0


def test_unrelated_grades_are_independent(rng):
    pairs = [(rng.normal(size=500), rng.integers(3, size=500)) for _ in range(20)]
    assert sum(cafpono_pair(*pair).verdict == "independent" for pair in pairs) >= 17


def test_unrelated_columns_of_all_kinds_get_no_edge(rng):
    graph = cafpono_order(unrelated_table(300, rng), missing="drop", show_progress=False)
    assert graph.get_num_edges() == 0


@pytest.mark.parametrize(
    "distort",
    [lambda z: np.exp(z / 2) + 273.15, lambda z: -np.exp(z), lambda z: z**3 + z, expit],
    ids=["kelvin", "mirrored", "cubic", "saturating"],
)
def test_a_linear_gaussian_pair_has_no_direction_under_any_distortion(distort, rng):
    z, e = rng.normal(size=(2, 600))
    data = pd.DataFrame({"x": distort(z), "y": z + 0.6 * e})
    assert cafpono_pair(data).verdict == "undecided"
    assert not cafpono_order(data, show_progress=False).decided().to_frame()["directed"].any()


@pytest.mark.parametrize("with_sites", [False, True])
def test_the_origin_of_positive_columns_changes_nothing(with_sites):
    positive = np.exp(simulate.graph(4, 400, linear=True, noise="mixed").data)
    sites = np.arange(400) % 2 if with_sites else None
    positive *= 1 + 2 * with_sites * (np.arange(400) % 2)[:, None]
    first, *others = (
        cafpono_order(positive + origin, environments=sites, show_progress=False)
        for origin in (0, 273.15, -2)
    )
    for graph in others:
        assert graph == first
        np.testing.assert_allclose(graph.probabilities, first.probabilities, atol=0.02)
    scores = [cafpono_pair(positive.iloc[:, :2] + origin).score for origin in (0, 273.15, -2)]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-4)


def test_evidence_does_not_overrule_the_test_where_classes_are_merged(rng):
    z = rng.integers(200, size=2000)
    x, y = rng.normal(size=200)[z] + rng.normal(size=(2, 2000))
    graph = cafpono_order({"z": [f"c{k}" for k in z], "x": x, "y": y}, show_progress=False)
    assert set(graph.to_networkx().edges) == {("z", "x"), ("z", "y")}
    assert np.nanmax(graph.p_values[1:, 1:]) > 0.01

"""Coarse checks of LCIT and HSIC on dependent rows. benchmarks/dependent_rows.py has the rates."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from causallearn.search.ConstraintBased.PC import pc

from benchmarks import dependent_rows
from causallearn_pnlflow import LCIT
from causallearn_pnlflow.independence.hsic import hsic
from causallearn_pnlflow.independence.lcit.tester import FastLcit
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table


@pytest.fixture
def visits(rng):
    """Forty patients, shuffled, whose levels are unrelated. Only c follows b."""
    patient = rng.permutation(600) // 15
    a, b, c = rng.normal(size=(3, 40))[:, patient] + 0.5 * rng.normal(size=(3, 600))
    return pd.DataFrame({"a": a, "patient": patient, "b": b, "c": b + 0.5 * c})


@pytest.mark.parametrize("name", ["AR(0.95)", "random walks", "a shared season", "a join"])
def test_unrelated_columns_seldom_seem_related(name, rng):
    tests = (LCIT(dependent_rows.ROWS[name](rng)) for _ in range(15))
    found = np.array([[test(0, 1), test(1, 2), test(0, 1, [2])] for test in tests])
    assert (found < 0.05).sum() <= 5


@pytest.mark.parametrize("name", ["AR(0.8)", "a join", "resampled"])
def test_true_links_are_still_found(name):
    found = pd.DataFrame(dependent_rows.p_values(name, 3))
    assert (found[["power", "power given z"]].median() < 0.05).all()


def test_a_column_of_clusters_keeps_its_place_in_pc(visits):
    graph = pc(visits.to_numpy(), indep_test="lcit", clusters=1, show_progress=False).G.graph
    assert np.argwhere(np.triu(graph)).tolist() == [[2, 3]]


def test_clusters_are_the_same_by_name_by_label_and_from_a_pickle(visits):
    visits["ward"] = np.arange(600) * 7 % 11 % 3
    by_name, rest = LCIT(visits, clusters="patient", nominal=[4]), visits.drop(columns="patient")
    expected = LCIT(rest, clusters=visits.patient.map("p{}".format), nominal=[3])(0, 1, [3])
    assert pickle.loads(pickle.dumps(by_name))(0, 2, [1, 4]) == pytest.approx(expected)
    assert LCIT(rest, nominal=[3])(0, 1, [3]) < expected


def test_other_clusters_cannot_use_a_cache(visits, tmp_path):
    LCIT(visits, clusters=visits.patient, cache_path=tmp_path / "cache")
    for clusters in (None, visits.patient // 2):
        with pytest.raises(ValueError, match="other settings"):
            LCIT(visits, clusters=clusters, cache_path=tmp_path / "cache")


def test_the_published_recipe_refuses_clusters(visits):
    with pytest.raises(ValueError, match="clusters needs recipe='fast'"):
        LCIT(visits, clusters="patient", recipe="paper")


def test_gaps_the_screen_and_hsic_count_effective_rows(rng):
    values = np.hstack([dependent_rows.autoregression(0.9, rng) for _ in range(7)])
    table, others = read_table(values), range(2, 21)
    screen = FastLcit(table, torch.device("cpu"), screen_level=1e-300)
    columns = torch.tensor(table.standardised().T)
    values[rng.random(500) < 0.3, 0] = np.nan
    gappy = LCIT(values, missing="drop")
    for found in (
        screen([Query(j, 0, (1,)) for j in others]),
        hsic(columns[:1], columns[2:], table.dependence).p_value[0],
        [gappy(0, j) for j in others],
    ):
        assert sum(p_value < 0.05 for p_value in found) <= 3

import copy
import pickle

import numpy as np
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT, CIT_Base

from causallearn_pnlflow import LCIT
from causallearn_pnlflow.independence.lcit import tester


@pytest.fixture
def data(rng):
    """X1 --> X2 --> X3 <-- X4, through even functions that Fisher's z cannot see."""
    a, b, c, d = rng.uniform(-1, 1, (4, 600))
    b = 2 * a**2 - 0.7 + 0.7 * b
    return np.column_stack([a, b, np.exp(b**2 + 2 * d**2 + 0.7 * c), d])


def skeleton(graph):
    return {(i, j) for i, j in np.argwhere(graph.graph).tolist() if i < j}


def test_works_by_name_in_pc_and_fci(data):
    assert isinstance(CIT(data, "lcit"), CIT_Base)
    found = pc(data, 0.01, "lcit", show_progress=False)
    assert skeleton(found.G) == {(0, 1), (1, 2), (2, 3)}
    assert found.G.is_directed_from_to(found.G.nodes[3], found.G.nodes[2])
    assert skeleton(fci(data, "lcit", 0.01, show_progress=False)[0]) == skeleton(found.G)


@pytest.mark.parametrize("index", [np.arange(600), np.arange(600) // 30])
def test_cdnod_finds_the_variable_that_drifts(data, index):
    data[:, 2] *= np.exp(np.sin(5 * index / index.max()))
    found = cdnod(data, index[:, None], 0.005, "lcit", node_names=list("abcd"))
    assert skeleton(found.G) == {(0, 1), (1, 2), (2, 3), (2, 4)}


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_answers_ignore_argument_order_column_order_and_history(data, recipe):
    data = data[:150]
    expected = LCIT(data, recipe=recipe)(0, 2, [1, 3])
    used = LCIT(data, recipe=recipe)
    used(0, 1), used(0, 2, [3])
    assert type(expected) is float
    assert used(np.int64(2), 0, (3, 1, 3)) == expected
    assert LCIT(data[:, ::-1], recipe=recipe)(3, 1, {0, 2}) == expected


def test_latents_are_reused_within_a_bounded_store(data, monkeypatch):
    fits, fit = [], tester.conditional_latent
    monkeypatch.setattr(tester, "conditional_latent", lambda *a: fits.append(1) or fit(*a))
    queries = [(0, 2, [1]), (0, 3, [1]), (2, 3, [1])]
    roomy = LCIT(data)
    expected = [roomy(*query) for query in queries]
    assert len(fits) == 3
    monkeypatch.setattr(tester, "_MAX_STORED_BYTES", 1000)
    cramped = LCIT(data)
    assert [cramped(*query) for query in queries] == expected
    assert len(fits) == 3 + 6


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_copies_give_the_same_answers(data, clone):
    test = LCIT(data)
    test(0, 2, [1])
    assert clone(test)(0, 3, [1]) == test(0, 3, [1])


def test_units_and_a_wild_outlier_change_nothing(data):
    altered = data * [1e150, 1e-150, 1, 3]
    altered[data[:, 3].argmax(), 3] = 1e300
    altered[data[:, 2].argmin(), 2] = -1e300
    assert LCIT(altered)(0, 2, [1, 3]) == pytest.approx(LCIT(data)(0, 2, [1, 3]))


def test_constants_have_p_of_one_and_are_ignored_as_conditions(data):
    test = LCIT(np.column_stack([data, np.full(600, 0.1)]))
    assert test(0, 4) == test(4, 1, [2]) == 1.0
    assert test(0, 2, [1, 4]) == test(0, 2, [1])
    assert LCIT(np.ones((40, 2)))(0, 1) == 1.0


@pytest.mark.parametrize("n_rows", [30, 300])
def test_degenerate_columns_give_a_p_value(n_rows, rng):
    x, y = rng.normal(size=(2, n_rows))
    rare = [x == x.max(), x > 1.5, np.maximum(y, 1), np.sign(x) * (np.abs(x) == np.abs(x).max())]
    columns = [x, x, -x, x**2, x > 0, y, x + y, np.exp(150 * y), np.arange(n_rows), *rare]
    test = LCIT(np.column_stack(columns))
    for _ in range(150):
        first, second, *given = rng.permutation(len(columns))[: rng.choice([2, 3, 3, 4, 5, 13])]
        assert 0 <= test(first, second, given) <= 1


def test_gaps_are_dropped_test_by_test(data):
    gappy = data.copy()
    gappy[:100, 0] = gappy[550:, 1] = np.nan
    test = LCIT(gappy, missing="drop")
    assert test(0, 2, [1]) == LCIT(data[100:550])(0, 2, [1])
    assert test(2, 3) == LCIT(data)(2, 3)
    with pytest.raises(ValueError, match=r"'X1' \(100 of 600 rows\), 'X2'.*missing='drop'"):
        LCIT(gappy)
    gappy[:530, 0] = np.nan
    with pytest.raises(ValueError, match="Only 20 rows are complete in 'X1', 'X2'"):
        LCIT(gappy, missing="drop")(0, 1)


@pytest.mark.parametrize(
    "query", [(0, 0), (0, 4), (-1, 1), (0.0, 1), (True, 2), ([], 1), (0, 1, [1]), (0, 1, 2)]
)
def test_a_bad_index_is_an_error(data, query):
    with pytest.raises((TypeError, ValueError), match=r"position|different columns"):
        LCIT(data)(*query)


def test_stand_ins_are_refused_until_declared(data):
    data[:40, 0] = -999
    with pytest.raises(ValueError, match=r"'X1': \[-999\]"):
        pc(data, indep_test="lcit", show_progress=False)
    found = pc(data, 0.01, "lcit", show_progress=False, stand_ins=[-999], missing="drop")
    assert found.test(0, 2, [1]) == LCIT(data[40:])(0, 2, [1])
    assert LCIT(data, stand_ins=())(0, 2, [1]) != found.test(0, 2, [1])


def test_a_misspelt_option_is_an_error(data):
    with pytest.raises(TypeError, match="'mising'"):
        pc(data, indep_test="lcit", mising="drop")
    with pytest.raises(ValueError, match="missing must be one of"):
        LCIT(data, missing="omit")


def test_the_published_recipe_refuses_declared_categories(rng):
    with pytest.raises(ValueError, match="nominal needs recipe='fast'"):
        LCIT(rng.integers(4, size=(100, 3)), recipe="paper", nominal=[2])

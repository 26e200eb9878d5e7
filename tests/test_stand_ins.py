from functools import partial

import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import (
    LCIT,
    InvariantClassifier,
    cafpono_order,
    cafpono_pair,
    edge_stability,
    invariant_parents,
    prune_order,
    with_lags,
)
from causallearn_pnlflow.inputs.environments import read_labelled_table
from causallearn_pnlflow.inputs.gap_codes import foreign_labels, foreign_numbers
from causallearn_pnlflow.inputs.readers import read_table

N = 1000
COLUMNS = {
    "normal": lambda r: r.normal(size=N),
    "height": lambda r: r.normal(170, 10, N).round(),
    "income": lambda r: r.lognormal(10, 0.7, N).round(),
    "spend": lambda r: r.lognormal(3, 1, N).round(2) * (r.random(N) < 0.4),
    "profit": lambda r: r.normal(0, 5000, N).round(2),
    "visits": lambda r: r.poisson(0.8, N) + r.poisson(5, N) * (r.random(N) < 0.2),
    "count": lambda r: r.poisson(4, N),
    "rating": lambda r: r.integers(1, 6, N),
    "bipolar": lambda r: r.integers(-3, 4, N),
    "binary": lambda r: r.integers(2, size=N),
    "age": lambda r: r.integers(18, 66, N),
    "any age": lambda r: r.integers(90, size=N),
    "year": lambda r: r.integers(1950, 2020, N),
    "dose": lambda r: r.choice([0, 10, 20, 50], N),
}
REAL = {
    "age to 99": lambda r: r.normal(60, 18, N).round().clip(18, 99),
    "a few aged 99": lambda r: np.r_[r.integers(18, 91, N), 99, 99],
    "percentage": lambda r: (100 * r.beta(5, 2, N)).round(),
    "price": lambda r: np.where(r.random(N) < 0.1, 999, r.integers(10, 2000, N)),
    "tiers": lambda r: r.choice([9, 19, 99], N),
    "two prices": lambda r: r.choice([50, 99], N),
    "sign": lambda r: r.choice([-1, 0, 1], N),
    "contrast": lambda r: r.choice([-1, 1], N),
    "change": lambda r: r.normal(2, 1, N).round().clip(min=-1),
    "from minus one": lambda r: r.integers(-1, 8, N),
    "frost": lambda r: r.normal(12, 4, N).round(),
    "falling from minus one": lambda r: r.geometric(0.6, N) - 2,
    "nine points": lambda r: r.integers(1, 10, N),
    "rare classes": lambda r: r.permutation(10)[r.zipf(3, N).clip(max=10) - 1],
    "doubling": lambda r: r.choice([1, 2, 4, 8], N),
    "tripling": lambda r: r.choice([0, 1, 3, 9], N),
    "cap": lambda r: r.lognormal(6, 1, N).clip(max=999),
    "floor": lambda r: r.normal(-80, 15, N).clip(min=-99),
    "zero or large": lambda r: r.normal(500, 20, N) * (r.random(N) < 0.9),
    "heavy counts": lambda r: np.floor(3 * r.pareto(1.5, N)),
    "wild value": lambda r: np.r_[r.normal(size=N), -1000, 1e30],
    "huge units": lambda r: r.normal(size=N) * 1e200,
    "huge tail": lambda r: r.lognormal(30, 5, N),
    "heaps and a cap": lambda r: np.r_[
        r.choice(np.geomspace(100, 40_000, 60).round(), N), [99_999] * 12, 101
    ],
}


@pytest.mark.parametrize("n_cells", [1, 30, 400])
@pytest.mark.parametrize(
    ("column", "codes"),
    [
        *[("normal", c) for c in ([-9], [-99.9], [-999.25], [999], [-999, 9999], [-99, -98])],
        *[("height", c) for c in ([-1], [999], [-32768])],
        *[("income", c) for c in ([-1], [-9, -8], [9_999_999])],
        *[("spend", c) for c in ([-1], [-99], [99_999])],
        *[("count", c) for c in ([-9], [99], [-999, 999])],
        *[("rating", c) for c in ([-1], [9], [8, 9], [97, 98, 99], [-9, -8, -7], [77, 99])],
        *[("binary", c) for c in ([9], [-9], [99])],
        ("bipolar", [-9]),
        ("age", [99]),
        ("year", [9999]),
        ("dose", [-99]),
    ],
)
def test_codes_are_found(column, codes, n_cells, rng):
    values = np.r_[COLUMNS[column](rng), np.repeat(codes, n_cells)]
    assert foreign_numbers(values) == codes


@pytest.mark.parametrize(
    ("column", "code"),
    [("visits", -1), ("count", -1), ("any age", -1), ("profit", -999), ("income", 99_999)],
)
def test_a_frequent_code_needs_no_gap_to_show(column, code, rng):
    assert foreign_numbers(np.r_[COLUMNS[column](rng), [code] * 50]) == [code]


def test_a_wild_value_does_not_hide_a_code(rng):
    assert foreign_numbers(np.r_[rng.normal(size=N), [999] * 20, 5000]) == [999]


@pytest.mark.parametrize("column", [*COLUMNS, *REAL])
def test_real_values_pass(column):
    draws = ((COLUMNS | REAL)[column](np.random.default_rng(seed)) for seed in range(10))
    assert [foreign_numbers(values.astype(float)) for values in draws] == [[]] * 10


def test_a_digit_is_no_code_among_declared_classes(rng):
    data = pd.DataFrame({"x": [1, 2, 3, 4, 9] * 40, "y": rng.normal(size=200)})
    with pytest.raises(ValueError, match=r"'x': \[9\]"):
        LCIT(data)
    assert LCIT(data, nominal=["x"])(0, 1) == LCIT(data.astype({"x": "category"}))(0, 1) > 0.01
    assert 9 in read_labelled_table(data, None, "raise", "x")[1].labels
    assert list(with_lags(data, 1, groups="x")[0]) == ["y", "y_lag1"]
    classifier = InvariantClassifier(n_steps=2, hidden_size=4)
    assert 9 in classifier.fit(data[["y"]], data["x"], data.index % 2).classes_
    with pytest.raises(ValueError, match=r"'x': \[-99\]"):
        LCIT(data.replace(9, -99), nominal=["x"])


def test_a_frost_may_skip_a_degree():
    assert foreign_numbers(np.r_[-2, -2, -2, 0, np.repeat(np.arange(3, 12), 3)].astype(float)) == []


@pytest.mark.parametrize("code", ["?", "N/A", "NA", "", ".", "-", "*", "NULL", "Missing", -99])
def test_codes_among_labels_are_named_and_become_gaps(code):
    data = pd.DataFrame({"job": ["clerk", "cook", "nurse", f" {code}"] * 10})
    for table in (data, data.astype("category")):
        with pytest.raises(ValueError, match=r"stand_ins=\{'job': \[") as error:
            read_table(table)
        assert repr(str(code)) in str(error.value)
        assert read_table(table, None, "drop", [code]).observed.sum() == 30
        assert read_table(table, stand_ins=()).observed.all()


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "Some", "Unknown"],
        ["+", "-"],
        ["NA", "EU", "APAC"],
        ["Na", "K", "Ca"],
        ["99", "9a"],
    ],
)
def test_real_labels_pass(labels):
    assert foreign_labels(labels) == []


def test_numbers_that_a_code_made_text_are_numbers_again(rng):
    values = rng.normal(size=100).round(3)
    data = {"x": ["?", "-999", *map(str, values)]}
    with pytest.raises(ValueError, match=r"\{'x': \['\?', -999\]\}"):
        read_table(data)
    found = read_table(data, None, "drop", ["?", -999]).values[:, 0]
    np.testing.assert_array_equal(found, [np.nan, np.nan, *values])


@pytest.mark.parametrize("code", [-99.9, 1e20, -3.4028235e38])
def test_a_code_survives_single_precision(code, rng):
    data = np.r_[[code] * 3, rng.normal(size=99)].astype(np.float32)
    with pytest.raises(ValueError, match=str(code).replace("+", r"\+")):
        read_table(data)
    assert read_table(data, None, "drop", code).observed.sum() == 99


def test_a_dict_speaks_for_its_own_columns_alone(rng):
    data = pd.DataFrame(np.r_[rng.normal(size=(99, 2)), [[999, 999]]], columns=["a", "b"])
    before = data.copy()
    with pytest.raises(ValueError, match=r"\{'b': \[999\]\}"):
        read_table(data, stand_ins={"a": ()})
    with pytest.raises(ValueError, match=r"'b' \(1 of 100.*Stand-ins count as gaps.*'drop'"):
        read_table(data, stand_ins={"a": (), "b": 999})
    assert read_table(data, None, "drop", {"a": (), 1: [999]}).has_gaps == [False, True]
    with pytest.raises(ValueError, match="stand_ins has unknown entries: 'c'"):
        read_table(data, stand_ins={"c": [999]})
    with pytest.raises(TypeError, match="stand_ins must list"):
        read_table(data, stand_ins=False)
    assert data.equals(before)


search = partial(cafpono_order, missing="drop", show_progress=False)
CALLS = {
    "order": lambda d, **k: search(d, **k).probabilities,
    "sites": lambda d, **k: search(d.assign(s=d.index % 2), environments="s", **k).p_values,
    "prune": lambda d, **k: prune_order(d, ["a", "b"], missing="drop", **k).p_values,
    "pair": lambda d, **k: cafpono_pair(d, missing="drop", **k).score,
    "stability": lambda d, **k: edge_stability(d, search, n_resamples=1, **k).adjacencies,
    "fixed": lambda d, **k: edge_stability(d, partial(search, **k), n_resamples=1).adjacencies,
    "parents": lambda d, **k: (
        invariant_parents(d[["b"]], "b", d.index % 2, missing="drop", **k).p_value
    ),
    "lags": lambda d, **k: with_lags(d, 1, **k)[0].to_numpy(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_refuses_a_code_or_takes_it_as_a_gap(call, chain):
    data = chain[["a", "b"]][:120]
    coded, gappy = (data.assign(b=data.b.mask(data.index < 9, gap)) for gap in (-999, np.nan))
    with pytest.raises(ValueError, match=r"'b': \[-999\]"):
        call(coded)
    np.testing.assert_array_equal(call(coded, stand_ins=[-999]), call(gappy))


def test_no_subsample_is_refused_for_a_value_that_the_whole_table_passed(rng):
    data = {"score": np.r_[rng.integers(1, 6, 150), 6, 7, 8, [9] * 20]}
    found = edge_stability(data, lambda rows: search(rows), n_resamples=8, show_progress=False)
    assert found.n_failed == 0
    with pytest.raises(ValueError, match=r"'score': \[9\]"):
        search({"score": np.delete(data["score"], [150, 151, 152])})


def test_two_spellings_are_refused_unless_declared():
    genes = pd.Series(["AA", "Aa", "aa"] * 30, name="gene")
    with pytest.raises(ValueError, match="'gene', the labels 'AA', 'Aa', 'aa' look alike"):
        read_table(genes)
    with pytest.raises(ValueError, match="environments, the labels 'AA'"):
        read_labelled_table(np.arange(90), None, "raise", genes)
    assert read_table(genes.astype("category")).types[0].labels == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_spaces_around_labels_and_names_change_nothing(dtype):
    data = pd.DataFrame({" sex ": ["m", " m", "f\u00a0", "f"] * 15}, dtype=dtype)
    table, sites = read_labelled_table(data, None, "raise", ["p"] * 30 + ["q", "q "] * 15)
    assert (table.names, table.types[0].labels, sites.labels) == (("sex",), ["m", "f"], ["p", "q"])

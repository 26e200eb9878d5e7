from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from causallearn_pnlflow import LCIT, InvariantRegressor, cafpono_order, cafpono_pair, prune_order
from causallearn_pnlflow.inputs.column_types import encode
from causallearn_pnlflow.inputs.pairs import read_pair
from causallearn_pnlflow.inputs.readers import read_table

NUMBERS = np.random.default_rng(0).integers(0, 100, (40, 2))


def order(data, **options):
    return cafpono_order(data, show_progress=False, **options)


def prune(data, **options):
    return prune_order(data, [0, 1], show_progress=False, **options)


@pytest.mark.parametrize(
    "data",
    [
        NUMBERS,
        NUMBERS.tolist(),
        NUMBERS.astype(np.float32),
        NUMBERS.astype(np.uint8),
        NUMBERS.astype(object),
        np.asfortranarray(NUMBERS),
        np.ma.masked_array(NUMBERS),
        pd.DataFrame(NUMBERS),
        pd.DataFrame(NUMBERS, dtype="Int64"),
        pd.DataFrame(NUMBERS, dtype="Float32"),
        pd.DataFrame(NUMBERS, dtype="category"),
        pd.DataFrame(NUMBERS).map(Decimal),
    ],
)
def test_every_numeric_container_reads_as_float64(data):
    table = read_table(data)
    assert table.values.dtype == np.float64
    assert np.array_equal(table.values, NUMBERS)
    assert table.names == ("X1", "X2")


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_booleans_read_as_zero_and_one(dtype):
    assert np.array_equal(read_table(pd.DataFrame(NUMBERS > 50, dtype=dtype)).values, NUMBERS > 50)


def test_names_come_from_columns_series_or_node_names():
    x, y = NUMBERS.T
    assert read_table(pd.DataFrame({2020: x, "é b": y})).names == ("2020", "é b")
    assert read_pair(pd.Series(x, name="dose"), y, None).names == ("dose", "X2")
    assert read_pair(x, y[:, None], ["u", "v"]).names == ("u", "v")


@pytest.mark.parametrize("call", [cafpono_pair, order, prune, LCIT])
@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        ([np.nan, np.nan, *range(38)], ValueError, r"Missing.*'b' \(2 of 40"),
        ([None, *range(39)], ValueError, r"Missing.*'b' \(1 of 40"),
        (pd.array([pd.NA, *range(39)]), ValueError, r"Missing.*'b' \(1 of 40"),
        (np.array([pd.NA, *range(39)], dtype=object), ValueError, r"Missing.*'b' \(1 of 40"),
        ([-np.inf, *range(39)], ValueError, r"Infinite.*'b' \(1 of 40"),
        (["n/a", *range(39)], ValueError, r"stand_ins=\{'b': \['n/a'\]\}"),
        (["lost", *range(39)], TypeError, "'b' holds numbers stored as text.*'lost'.*stand_ins"),
        (list(map(str, range(40))), TypeError, "'b' holds numbers stored as text"),
        ([f"{k % 7},5" for k in range(40)], TypeError, "'b' holds numbers.*'0,5'.*decimal"),
        ([f"patient {k}" for k in range(40)], TypeError, "'b' looks like identifiers"),
        ([f"2020-01-0{1 + k % 5}" for k in range(40)], TypeError, "'b' holds dates"),
        (pd.Series([10**400, *range(39)], dtype=object), TypeError, "'b' holds a number too large"),
        (pd.date_range("2020-01-01", periods=40), TypeError, "'b'"),
        (np.arange(40) * 1j, TypeError, "'b'"),
    ],
)
def test_unusable_cells_are_named(call, column, error, message):
    with pytest.raises(error, match=message):
        call(pd.DataFrame({"a": NUMBERS[:, 0], "b": column}))


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (NUMBERS[:29], ValueError, "29 rows.*at least 30"),
        (NUMBERS.T, ValueError, "transposed"),
        (np.zeros((600, 501)), ValueError, "1 to 500 columns"),
        (np.zeros((40, 0)), ValueError, "0 columns"),
        (np.zeros((40, 2, 2)), TypeError, "shape"),
        (np.ones((40, 2)), ValueError, "Every column is constant"),
        (np.ma.masked_equal(NUMBERS, NUMBERS[0, 0]), ValueError, "Missing.*'X1'"),
        ([*NUMBERS.tolist(), [1]], ValueError, "equal lengths"),
        ([*NUMBERS.tolist(), [1, "?"]], ValueError, r"stand_ins=\{'X2': \['\?'\]\}"),
        (pd.DataFrame(NUMBERS, columns=[1, "1"]), ValueError, "Duplicate.*'1'"),
        ("data.csv", TypeError, "read_csv"),
        (None, TypeError, "table"),
    ],
)
@pytest.mark.filterwarnings("ignore:Constant")
def test_unusable_tables_are_refused(data, error, message):
    with pytest.raises(error, match=message):
        order(data)


def test_unusable_pairs_are_refused():
    x, y = NUMBERS.T
    with pytest.raises(ValueError, match="40 rows, y has 39"):
        cafpono_pair(x, y[1:])
    with pytest.raises(ValueError, match="exactly 2 columns, not 1"):
        cafpono_pair(x)
    with pytest.raises(ValueError, match=r"constant.*'X2'"):
        cafpono_pair(x, np.ones(40))
    with pytest.raises(ValueError, match="different orders"):
        cafpono_pair(pd.Series(x), pd.Series(y).sort_values())
    with pytest.raises(ValueError, match="only some of their index labels"):
        cafpono_pair(pd.Series(x)[1:], pd.Series(y)[:-1])


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [2, 0]])
def test_numbered_series_are_named_as_their_table_is(labels):
    frame = pd.DataFrame(NUMBERS, columns=labels)
    apart = read_pair(frame[labels[0]], frame[labels[1]], None)
    assert apart.names == read_pair(frame, None, None).names


@pytest.mark.parametrize("call", [cafpono_pair, order, prune])
@pytest.mark.parametrize("copy", [np.copy, np.negative, np.log1p])
def test_searches_refuse_a_monotone_copy(call, copy):
    with pytest.raises(ValueError, match="'a' and 'b'"):
        call(pd.DataFrame({"a": NUMBERS[:, 0], "b": copy(NUMBERS[:, 0])}))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("alpha", 0),
        ("alpha", np.nan),
        ("alpha", "0.05"),
        ("random_state", -1),
        ("random_state", 0.5),
        ("n_jobs", 0),
        ("device", "abacus"),
        ("device", "meta"),
        ("node_names", ["only"]),
        ("node_names", "ab"),
        ("indep_test", LCIT),
        ("indep_test", "d_separation"),
    ],
)
def test_bad_options_are_named(option, value):
    with pytest.raises((TypeError, ValueError), match=option):
        order(NUMBERS, **{option: value})


MIXED = {
    "count": [1, None, 3, 4] * 10,
    "flag": [True, False, None, True] * 10,
    "town": ["b", "a", None, "c"] * 10,
}


@pytest.mark.parametrize("build", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_polars_and_arrow_keep_names_kinds_and_nulls(build):
    found, expected = (read_table(make(MIXED), None, "drop") for make in (build, pd.DataFrame))
    assert found.names == ("count", "flag", "town")
    assert [kind.name for kind in found.kinds] == ["ordinal", "binary", "nominal"]
    np.testing.assert_array_equal(found.values, expected.values)


def test_an_enum_is_ordered_as_declared():
    grades = pl.Series("grade", ["low", "top", "mid", "low"] * 10, pl.Enum(["low", "mid", "top"]))
    table = read_pair(grades, pl.Series("score", NUMBERS[:, 0]), None)
    assert (table.names, table.kinds[0].name) == (("grade", "score"), "ordinal")
    assert table.values[:3, 0].tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["b", "a", None]),
        pd.Series([True, False, True]),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, 2, 3], dtype="uint8"),
        pd.Series([0.1, 2, None], dtype="float32"),
        pd.Series([3, 1, 2], dtype="category"),
        pd.Series(pd.Categorical(["z", "a", None], ["z", "unseen", "a"], ordered=True)),
        pd.Series(pd.Categorical(["z", "a", "z"], ["a", "unseen", "z"])),
    ],
)
def test_a_column_decodes_to_itself(column):
    values, declared = encode(column)
    pd.testing.assert_series_equal(declared.decoded(values), column)


def test_an_estimator_sees_masked_cells_as_gaps():
    masked, sites = np.ma.masked_equal(NUMBERS, NUMBERS[0, 0]), np.arange(40) % 2
    with pytest.raises(ValueError, match=r"Missing.*'X1'"):
        InvariantRegressor().fit(masked, NUMBERS[:, 1], sites)
    with pytest.raises(ValueError, match="missing values"):
        InvariantRegressor().fit(NUMBERS, masked[:, 0], sites)

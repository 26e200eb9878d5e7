from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from causallearn_pnlflow import fit_model
from causallearn_pnlflow.inputs.frames import as_frame
from causallearn_pnlflow.inputs.readers import read_table

RNG = np.random.default_rng(0)
GRADES = pd.Categorical.from_codes(RNG.integers(3, size=90), ["low", "mid", "high"], True)
FRAME = pd.DataFrame({"grade": GRADES, "y": RNG.normal(size=90)}, RNG.permutation(90) * 2)


def backed(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("build", [pa.table, pa.record_batch, lambda f: backed(pa.table(f))])
def test_names_order_and_index_survive(build):
    data = build(FRAME)
    assert as_frame(data).index.tolist() == FRAME.index.tolist()
    model = fit_model(data, [[0, 1], [0, 0]])
    assert model.kinds == {"grade": "ordinal", "y": "continuous"}
    assert model.sample(9)["grade"].dtype == GRADES.dtype
    np.testing.assert_array_equal(model.log_density(data), model.log_density(FRAME))


def test_a_stored_index_is_no_column_in_polars():
    assert read_table(pl.from_arrow(pa.table(FRAME))).names == ("grade", "y")


@pytest.mark.parametrize("hold", [lambda table: table, backed])
@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["a", "b", None, "c"], pa.string_view()),
        (["a", "b", None, "c"], pa.dictionary(pa.int8(), pa.string())),
        ([Decimal("0.1"), Decimal(2), None, Decimal(3)], pa.decimal128(5, 2)),
        (["a", "b", None, "c"], pa.run_end_encoded(pa.int32(), pa.string())),
    ],
)
def test_types_are_read_as_their_cells(cells, kind, hold):
    found = read_table(hold(pa.table({"x": pa.array(cells * 10, kind)})), None, "drop")
    np.testing.assert_array_equal(found.values, read_table({"x": cells * 10}, None, "drop").values)


def test_wide_integers_are_numbers():
    data = pl.DataFrame({"x": pl.Series([1, None, 2**70, 5] * 10, dtype=pl.Int128)})
    found = read_table(data, None, "drop", ()).values[:4, 0]
    np.testing.assert_array_equal(found, [1, np.nan, 2.0**70, 5])


def test_what_cannot_be_read_rightly_is_refused():
    chunks = [pa.DictionaryArray.from_arrays([0, 1], list(o), ordered=True) for o in ("ab", "ba")]
    with pytest.raises(ValueError, match="one order"):
        as_frame(pa.chunked_array(chunks))
    with pytest.raises(TypeError, match="read_all"):
        as_frame(pa.table(FRAME).to_reader())

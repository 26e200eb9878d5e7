import pickle
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import fit_model, load_model

LABELS = {
    "intervals": pd.IntervalIndex.from_breaks([-np.inf, -1, 1, np.inf]),
    "stamps": pd.date_range("2024-01-01", periods=3, freq="120D", tz="Europe/Paris"),
    "periods": pd.period_range("2024Q1", periods=3, freq="Q"),
    "durations": pd.to_timedelta([1, 2, 3], unit="h"),
    "dates": [date(2024, 1, day) for day in (1, 2, 3)],
    "tuples": [("a", 1), ("a", 2), ("b", date(2024, 1, 1))],
    "decimals": [Decimal("0.1"), Decimal("0.2"), Decimal("0.7")],
    "objects": [UUID(int=k) for k in range(3)],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_survive_a_file(kind, tmp_path):
    rng, dtype = np.random.default_rng(0), pd.CategoricalDtype(LABELS[kind])
    codes = rng.integers(3, size=60)
    data = pd.DataFrame({"a": pd.Categorical.from_codes(codes, dtype=dtype)})
    data["b"] = codes + rng.normal(size=60)
    model = fit_model(data, [[0, 1], [0, 0]])
    model.save(tmp_path / "model.json")
    loaded, do = load_model(tmp_path / "model.json"), {"a": LABELS[kind][1]}
    assert loaded.log_density(data).equals(model.log_density(data))
    assert loaded.log_density(dict(data.iloc[0])).equals(model.log_density(data[:1]))
    assert loaded.sample(5, do)["b"].equals(model.sample(5, do)["b"])
    if kind != "objects":
        assert loaded.sample(20)["a"].dtype == dtype
        assert pickle.loads(pickle.dumps(model)).sample(20).equals(model.sample(20))

"""The searches on public benchmarks. Set PNLFLOW_DATA to the folder of docs/benchmarks.md."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import cafpono_order, cafpono_pair

DATA = os.environ.get("PNLFLOW_DATA")

pytestmark = [
    pytest.mark.skipif(not DATA, reason="needs the public data sets: set PNLFLOW_DATA"),
    pytest.mark.filterwarnings("ignore:Too few distinct values"),
]


def test_every_tuebingen_pair_gets_a_finite_score():
    with np.load(Path(DATA) / "pairs" / "tuebingen.npz") as stored:
        tables = np.split(np.column_stack([stored["x"], stored["y"]]), stored["offsets"][1:-1])
    assert np.isfinite([cafpono_pair(table).score for table in tables]).sum() == 99


def test_every_edge_of_the_sachs_order_gets_a_p_value():
    data = pd.read_csv(Path(DATA) / "sachs" / "observational.csv")
    assert np.isfinite(cafpono_order(data, show_progress=False).p_values).sum() == 55

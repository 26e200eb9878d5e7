"""Numbers that move only when a change means them to.

After such a change, store the new ones with ``python tests/test_snapshot.py``.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from causallearn_pnlflow import LCIT, PaperRecipe, cafpono_order, cafpono_pair, simulate

SNAPSHOT = Path(__file__).with_name("snapshot.json")
SHORT = PaperRecipe(epochs=3, lcit_epochs=3)


def pair_scores():
    kinds = ["simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative"]
    options = [{"noise": "mixed"}, {"monotone": True}, {"rounding": 0.4}]
    return [cafpono_pair(simulate.pair(k, 400, **o).data).score for k in kinds for o in options]


def graphs():
    options = [{}, {"interactions": True}, {"varying_spread": True}, {"rounding": 0.3}]
    tables = [simulate.graph(6, 400, noise="mixed", **o).data for o in options]
    return [
        np.flatnonzero(cafpono_order(t, show_progress=False).to_numpy()).tolist() for t in tables
    ]


def p_values():
    test = LCIT(simulate.graph(6, 400, noise_level=3.0).data)
    return [test(0, 1, range(2, end)) for end in range(2, 7)]


def published_recipe():
    data = simulate.graph(3, 200, noise_level=3.0).data
    return [cafpono_pair(data.iloc[:, :2], recipe=SHORT).score, LCIT(data, recipe=SHORT)(0, 1, [2])]


MEASURES = [pair_scores, graphs, p_values, published_recipe]


@pytest.mark.parametrize("measure", MEASURES)
def test_nothing_has_moved(measure):
    for found, stored in zip(
        measure(), json.loads(SNAPSHOT.read_bytes())[measure.__name__], strict=True
    ):
        assert found == pytest.approx(stored, rel=1e-3, abs=1e-6)


if __name__ == "__main__":
    lines = [f'"{measure.__name__}": {json.dumps(measure())}' for measure in MEASURES]
    SNAPSHOT.write_text("{\n" + ",\n".join(lines) + "\n}\n")

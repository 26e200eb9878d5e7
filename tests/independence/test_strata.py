"""Tests within environments."""

import numpy as np

from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.independence.strata import WithinEnvironments
from causallearn_pnlflow.inputs.readers import read_table


def test_only_an_effect_that_leaves_rows_out_needs_its_own_tester(rng):
    table, codes, built = read_table(rng.normal(size=(120, 4))), np.arange(120) % 3, []
    set_aside = np.zeros((4, 3), bool)
    # A column that shifts in every environment has none to fall back on, and keeps them all.
    set_aside[2], set_aside[3, 0] = True, True

    def build(part):
        built.append(len(part.values))
        return lambda queries: [len(part.values) / 120] * len(queries)

    test = WithinEnvironments(table, codes, set_aside, build, as_classes=True)
    assert test([Query(0, y, ()) for y in (1, 2, 3)]) == [1, 1, 80 / 120]
    assert test([Query(0, 1, (2,))]) == [1]
    assert built == [120, 80]

"""Which tables have dependent rows, and how far that inflates a sum."""

import numpy as np
import pytest
import torch
from scipy.signal import lfilter
from sklearn.datasets import load_iris, load_wine

from causallearn_pnlflow.inputs.sampling_units import sampling_units
from causallearn_pnlflow.inputs.table import Table
from causallearn_pnlflow.mechanisms.columns import prepare_columns
from causallearn_pnlflow.mechanisms.scales import MEASURED


def table_of(values, clusters=None):
    names = tuple(map(str, range(values.shape[1])))
    return Table(values.astype(float), names, clusters=clusters)


def noise(rng, n_rows=500, n_columns=3):
    return rng.normal(size=(n_rows, n_columns))


def curves(rng):
    x = rng.normal(size=(1000, 1))
    return np.hstack([x, np.hstack([np.sin(3 * x), x**2]) + 0.1 * noise(rng, 1000, 2)])


def sorted_by(values, *keys):
    return values[np.lexsort(values.T[list(keys[::-1])])]


def two_keys(rng):
    group, x = rng.integers(6, size=600), rng.normal(size=600)
    effects = np.column_stack([np.sin(group) + x, group * x]) + 0.3 * noise(rng, 600, 2)
    return sorted_by(np.column_stack([group, x, effects]), 0, 1)


INDEPENDENT = {
    "noise": noise,
    "rare values": lambda rng: noise(rng, 500, 6) > 2.2,
    "rounded": lambda rng: curves(rng).round(1),
    "counts": lambda rng: rng.poisson(np.exp(noise(rng, 1000, 1) + np.arange(3))),
    "sorted by a cause": lambda rng: sorted_by(curves(rng), 0),
    "sorted by an effect": lambda rng: sorted_by(curves(rng), 2),
    "sorted by two columns": two_keys,
    "five sites": lambda rng: noise(rng) + 2 * noise(rng, 5).repeat(100, 0),
    "twelve long experiments": lambda rng: noise(rng, 7200) + noise(rng, 12).repeat(600, 0),
    "iris": lambda _: load_iris().data,
    "wine": lambda _: load_wine().data,
}
PERSISTENT = {
    "short walks": lambda rng: noise(rng, 80).cumsum(0),
    "walks with noise": lambda rng: noise(rng).cumsum(0) + 5 * noise(rng),
    "alternating": lambda rng: lfilter([1], [1, 0.7], noise(rng), axis=0),
    "faint season": lambda rng: noise(rng) + 0.7 * np.sin(np.arange(500) / 2)[:, None],
    "adjacent clusters": lambda rng: noise(rng) + noise(rng, 50).repeat(10, 0),
    "interleaved panel": lambda rng: noise(rng) + np.tile(noise(rng, 100), (5, 1)),
}
REPEATED = {
    "join": (lambda rng: np.hstack([noise(rng, 100, 2).repeat(5, 0), noise(rng)]), 5),
    "rounded and stacked": (lambda rng: np.tile(noise(rng, 300).round(1), (3, 1)), 3),
    "discrete and stacked": (lambda rng: np.tile(rng.integers(4, size=(300, 3)), (2, 1)), 2),
    "resampled": (lambda rng: rng.choice(noise(rng, 2000), 2000), 2),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_count_in_full_however_they_are_sorted(name, rng):
    assert not table_of(INDEPENDENT[name](rng)).dependence


@pytest.mark.parametrize("name", PERSISTENT)
def test_persistence_is_found(name, rng):
    assert table_of(PERSISTENT[name](rng)).dependence.persistent.all()


@pytest.mark.parametrize("name", REPEATED)
def test_repeats_inflate_by_their_number_in_any_order(name, rng):
    draw, copies = REPEATED[name]
    table = table_of(rng.permutation(draw(rng)))
    pair = table.select([0, 1])
    assert pair.dependence.inflation(*pair.values.T[:, None]) == pytest.approx(copies, rel=0.1)


def test_a_join_in_adjacent_rows_is_no_series(rng):
    dependence = table_of(REPEATED["join"][0](rng)).dependence
    assert (len(dependence.groupings), dependence.persistent.any()) == (1, False)


def test_lags_give_bartletts_factor_and_survive_gaps(rng):
    table = table_of(lfilter([1], [1, -0.8], noise(rng, 20_000, 2), axis=0))
    (a, b), kept = table.values.T[:, None], rng.random(20_000) < 0.5
    excess = 2 * 0.64 / (1 - 0.64)
    assert table.dependence.inflation(a, b) == pytest.approx(1 + excess, rel=0.1)
    thinned = table.on(kept).dependence.inflation(a[:, kept], b[:, kept])
    assert thinned == pytest.approx(1 + excess / 2, rel=0.1)
    for gappy in ([np.where(kept, a, np.nan), b], np.where(kept, [a, b], np.nan)):
        assert table.dependence.inflation(*gappy) == pytest.approx(thinned, rel=0.1)


def test_clusters_give_moultons_factor(rng):
    values, order = noise(rng, 10_000) + noise(rng, 1000).repeat(10, 0), rng.permutation(10_000)
    table = table_of(values[order], order // 10)
    factors = table.dependence.inflation(table.values.T[:1], table.values.T[1:])
    assert factors == pytest.approx(1 + 9 * 0.5**2, rel=0.1)


def test_an_added_label_may_explain_the_order(rng):
    table = table_of(noise(rng, 1000) + noise(rng, 20).repeat(50, 0))
    assert table.dependence
    assert not table.extended(np.arange(1000.0)[:, None] // 50, "site").dependence.persistent.any()


def test_of_crossing_groups_those_that_matter_most_are_kept_whole(rng):
    school, year = rng.integers(80, size=2000), rng.integers(25, size=2000)
    of_school, of_year = noise(rng, 80, 4)[school], noise(rng, 25, 1)[year]
    table = table_of(np.c_[of_school, year, of_year + noise(rng, 2000, 1)])
    assert {len(set(codes)) for codes in table.dependence.groupings} == {25, 80}
    assert sampling_units(table).max() + 1 == 80


def test_of_nested_groups_the_larger_are_kept_whole(rng):
    table = table_of(np.c_[noise(rng, 20, 2).repeat(20, 0), noise(rng, 100, 4).repeat(4, 0)])
    assert sampling_units(table_of(rng.permutation(table.values))).max() + 1 == 20


def test_copies_do_not_change_what_a_columns_own_scale_is_worth(rng):
    rows = noise(rng, 50)
    once, often = (
        prepare_columns(table_of(np.tile(rows, (times, 1))), 0, torch.device("cpu"))[0]
        for times in (1, 10)
    )
    np.testing.assert_allclose(often.offsets[MEASURED, :50], once.offsets[MEASURED], atol=1e-9)

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from causallearn.graph.GraphNode import GraphNode

from causallearn_pnlflow import with_lags
from causallearn_pnlflow.interop.lags import lag_table, lagged_nodes

N = 60
DAYS = pd.date_range("2023-12-20", periods=N)
MONTHS = pd.date_range("1966-01-01", periods=N, freq="MS")
SPRING = pd.date_range("2024-03-30", periods=N, freq="h", tz="Europe/Vienna")
AUTUMN = pd.date_range("2024-10-26", periods=N, freq="h", tz="Europe/Vienna")
JITTER = pd.to_timedelta(np.random.default_rng(0).uniform(-10, 10, N), "s")
DAILY, HOURLY = [7, 365.25], [24, 168, 8766]
STAMPS = {
    "days": (DAYS, DAILY),
    "ISO": (DAYS.strftime("%Y-%m-%d"), DAILY),
    "day first": (DAYS.strftime("%d.%m.%Y"), DAILY),
    "month first": (DAYS.strftime("%m/%d/%Y %I:%M %p"), DAILY),
    "short years": (DAYS.strftime("%m/%d/%y"), DAILY),
    "short years first": (DAYS.strftime("%y/%m/%d"), DAILY),
    "named months": (DAYS.strftime("%d %b %Y"), DAILY),
    "named months, short years": (DAYS.strftime("%d-%b-%y"), DAILY),
    "underscores": (DAYS.strftime("%Y_%m_%d"), DAILY),
    "digits": (DAYS.strftime("%Y%m%d").astype(int), DAILY),
    "date objects": (pd.Index(DAYS.date), DAILY),
    "categories": (pd.CategoricalIndex(DAYS.strftime("%Y-%m-%d")), DAILY),
    "local days": (pd.date_range("2024-03-01", periods=N, tz="US/Eastern"), DAILY),
    "business days": (pd.bdate_range("2024-01-03", periods=N), [5, 260.89]),
    "weeks": (pd.date_range("2020-06-01", periods=N, freq="W").strftime("%G-W%V"), [52.18]),
    "four weeks": (pd.date_range("2020-01-01", periods=N, freq="28D"), [13.04]),
    "months": (MONTHS.strftime("%Y-%m"), [12]),
    "months day first": (MONTHS.strftime("%d/%m/%Y"), [12]),
    "months as digits": (MONTHS.strftime("%Y%m").astype(int), [12]),
    "month ends": (MONTHS - pd.Timedelta(days=1), [12]),
    "periods": (MONTHS.to_period("M"), [12]),
    "quarters": (pd.period_range("2000Q1", periods=N, freq="Q").strftime("Q%q %Y"), [4]),
    "years": (pd.Index(range(1960, 1960 + N)), []),
    "years as text": (pd.Index(range(1960, 1960 + N)).astype(str), []),
    "seconds": (pd.Index(np.arange(N) / 10), []),
    "durations": (pd.to_timedelta(np.arange(N), "min"), []),
    "spring": (SPRING, HOURLY),
    "autumn": (AUTUMN, HOURLY),
    "offsets": (AUTUMN.astype(str), HOURLY),
    "schedule": (
        pd.date_range("2024-03-28", periods=N, freq="3h").tz_localize("CET"),
        [8, 56, 2922],
    ),
    "jitter": (pd.date_range("2024", periods=N, freq="5min") + JITTER, [288, 2016, 105192]),
}


def counted(index=None):
    return pd.DataFrame({"x": np.arange(N if index is None else len(index)) / 2}, index)


@pytest.mark.parametrize(("stamps", "periods"), STAMPS.values(), ids=STAMPS)
def test_shuffled_stamps_with_a_hole_give_the_true_past(stamps, periods, rng):
    data = counted().assign(when=stamps).drop(index=[20, 21]).iloc[rng.permutation(N - 2)]
    lagged = lag_table(data, [1, 3], time="when")
    assert lagged.table.index.tolist() == [t for t in range(3, N) if not 20 <= t <= 24]
    assert (lagged.table.to_numpy() * 2 == lagged.timeline.steps[:, None] - [0, 1, 3]).all()
    assert sorted(lagged.timeline.seasons) == periods
    assert data.index[lagged.rows].equals(lagged.table.index)
    assert (with_lags(data.set_index("when"), [1, 3], time="when")[0] == lagged.table.values).all(
        axis=None
    )


@pytest.mark.parametrize("name", [name for name in STAMPS if name not in ("jitter", "offsets")])
def test_the_steps_ahead_are_those_that_follow(name):
    whole = lag_table(counted(), 1, time=STAMPS[name][0]).timeline.take(slice(-5, None))
    ahead = lag_table(counted()[:-5], 1, time=STAMPS[name][0][:-5]).timeline.ahead(5)
    assert ahead.stamps.tolist() == (
        pytest.approx(whole.stamps.tolist()) if name == "seconds" else whole.stamps.tolist()
    )
    np.testing.assert_equal((ahead.steps, ahead.seasons), (whole.steps, whole.seasons))


@pytest.mark.parametrize("name", ["ISO", "day first", "date objects", "periods", "years as text"])
def test_an_index_that_runs_newest_first_is_sorted(name):
    data = counted(STAMPS[name][0].rename("year" if "year" in name else None))
    assert with_lags(data[::-1], 2)[0].equals(with_lags(data, 2)[0])


def test_levels_of_year_and_month_make_one_time():
    index = pd.MultiIndex.from_arrays([MONTHS.year, MONTHS.month], names=["Year", "Month"])
    assert lag_table(counted(index)[::-1], 1).timeline.stamps.tolist() == MONTHS[1:].tolist()


def test_phases_follow_the_local_calendar():
    timeline = lag_table(counted(AUTUMN), 1).timeline
    np.testing.assert_allclose(timeline.seasons[24], AUTUMN.hour[1:] / 24)
    np.testing.assert_allclose(
        lag_table(counted(MONTHS), 1).timeline.seasons[12][10:12], [11 / 12, 0]
    )


def test_a_weekend_is_no_step_and_a_holiday_is_a_hole():
    days = pd.bdate_range("2024-04-15", periods=30).drop("2024-05-01")
    assert days.difference(with_lags(counted(days), 1)[0].index).day.tolist() == [15, 2]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("stamps", [list(DAYS.date), list(AUTUMN.to_pydatetime())])
def test_other_libraries_frames_are_read(frame, stamps):
    table, _ = with_lags(frame({"when": stamps[::-1], "x": np.arange(N)[::-1] / 2}), 1, time="when")
    assert table["x_lag1"].tolist() == counted().x[:-1].tolist()


def test_groups_share_a_clock_and_keep_their_order_of_rows():
    data = pd.DataFrame({"firm": list("pqpqpqq"), "year": [1, 3, 2, 4, 3, 6, 7], "x": range(7)})
    lagged = lag_table(data, 1, time="year", groups="firm")
    assert lagged.timeline.steps.tolist() == [1, 2, 3, 6]
    assert lagged.rows.tolist() == [2, 4, 3, 6]
    for table, _ in (
        with_lags(data, 1, time="year", groups="firm"),
        with_lags(data.set_index(["firm", "year"]), 1, groups="firm"),
    ):
        assert table.to_numpy().tolist() == [[2, 0], [3, 1], [4, 2], [6, 5]]


@pytest.mark.parametrize(
    ("index", "groups", "pairs"),
    [
        ([0, 1, 2, 5, 6], None, ["01", "12", "34"]),
        ([0, 3, 6, 12], None, ["01", "12"]),
        ([3, 0, 2, 1], None, ["01", "12", "23"]),
        ([0, 1, 0, 1], None, ["01", "12", "23"]),
        (list("dacb"), None, ["01", "12", "23"]),
        ([0, 1, 2, 3, 4], list("ppqpq"), ["01", "13", "24"]),
        ([0, 1, 2, 3, 5, 6], list("pqpqqp"), ["02", "13", "34"]),
    ],
)
def test_row_numbers_show_holes_and_labels_keep_the_order(index, groups, pairs):
    table, _ = with_lags(pd.DataFrame({"x": range(len(index))}, index), 1, groups=groups)
    assert [f"{before}{now}" for now, before in table.to_numpy()] == pairs


@pytest.mark.parametrize(
    ("data", "time", "message"),
    [
        (counted(DAYS.repeat(2)), None, "60 rows repeat a time.*Pass groups"),
        (counted(AUTUMN.tz_localize(None)), None, "time zone"),
        (counted(MONTHS[:12].strftime("%d/%m/%Y")), None, "day first or month first"),
        (counted(["13/01/2020", "01/14/2020"]), None, "neither all day first"),
        (counted(["2020-01-01", "2020-01-02", "total"]), None, "Cannot read 'total'"),
        (counted(DAYS.insert(3, pd.NaT)), None, "missing in 1 rows"),
        (counted(DAYS.insert(3, pd.Timestamp("2024-01-01 02:00"))), None, "not evenly spaced"),
        (counted(), np.random.default_rng(0).exponential(size=N).cumsum(), "not evenly spaced"),
        (counted(MONTHS.strftime("%b-%y")), None, "Cannot read 'Jan-66'"),
        (counted(), ["March"] * N, "Cannot read 'March'"),
        (counted(), DAYS[:5], "each of the 60 rows"),
        (counted(range(2020, 1990, -1)), None, "may or may not be time"),
        (counted([0, 2, 5, 7, 10]), None, "skips numbers unevenly"),
        (counted().assign(day=DAYS[::-1]), None, "Pass time='day'"),
    ],
)
def test_times_in_doubt_are_refused(data, time, message):
    with pytest.raises(ValueError, match=message):
        with_lags(data, 1, time=time)


def test_nothing_that_varies_may_cause_a_static_column():
    lagged = lag_table(counted().assign(size=1.0, age=2.0), [2], static=["size", "age"])
    assert lagged.nodes == lagged_nodes(lagged.table)
    assert lagged.nodes["x_lag2"] == ("x", 2)
    allowed = {
        f"{a}>{b}"
        for a in lagged.table
        for b in lagged.table
        if a != b and not lagged.knowledge.is_forbidden(GraphNode(a), GraphNode(b))
    }
    assert allowed == {"x_lag2>x", "size>x", "age>x", "size>age", "age>size"}


def test_a_column_may_be_named_like_a_lag():
    lagged = lag_table(counted().assign(x_lag5=1.0, jet_lag1=2.0), 1)
    assert lagged_nodes(lagged.table) == lagged.nodes

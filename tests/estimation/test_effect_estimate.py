import pickle
import runpy
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from causallearn_pnlflow import plots

RELEASED = Path(__file__).parents[1] / "released"
estimate = runpy.run_path(str(RELEASED / "write_effect_estimate.py"))["estimate"]


def test_equally_possible_sets_are_all_inside_the_interval():
    table = estimate([1 / 3] * 3, "class", level=0.5).table
    assert list(table) == ["value", "group", "mean", "low", "high", "overlap", "robustness"]
    assert table["low"].tolist() == [0, 0]
    assert table["high"].tolist() == pytest.approx(norm.ppf(0.75, [4, 3], 0.25))


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 0.99])
def test_weighted_sets_give_the_quantiles_of_their_mixture(level, rng):
    row = estimate(level=level).table.iloc[0]
    centres = rng.choice([2, 4, 0], 400_000, p=[0.8, 0.16, 0.04])
    draws = rng.normal(centres, 0.25 * (centres > 0))
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2])
    own = norm.interval(level, 2, 0.25)
    assert [row["low"], row["high"]] == pytest.approx(
        [min(low, own[0]), max(high, own[1])], abs=0.01
    )
    assert (row["low"] <= 0) == (level > 0.92)


def test_the_summary_says_what_was_found_and_what_the_graph_adds():
    text = " ".join(repr(estimate()).split())
    assert "1 against 0, where sex is f: 2.00 (0.00 to 4.25)" in text
    assert "Adjusted for sex, age." in text
    assert "adjusting for sex (0.16); no effect (0.04)" in text
    assert "makes up 72% to 77% of the width" in text
    html = estimate(name="<b>")._repr_html_()
    assert "<img" in html
    assert "sex, &lt;b&gt;" in html


def test_without_a_reference_the_figures_are_called_means():
    means = replace(estimate(), reference=None)
    assert "mean at 1, where sex is f: 2.0" in repr(means)
    assert "bring the effect to 0" not in repr(means)
    ax = plots.plot_estimate(means)
    assert ax.get_xlabel() == "mean of pain"
    plt.close(ax.figure)


def test_a_stored_estimate_opens_whole():
    stored = pickle.loads((RELEASED / "samples" / "effect_estimate.pickle").read_bytes())
    fresh = estimate()
    assert repr(stored) == repr(fresh)
    for name in ("table", "individual", "adjustments", "balance"):
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(fresh, name))
    assert b"estimation" not in pickle.dumps(stored)


@pytest.mark.parametrize("plot", [plots.plot_estimate, plots.plot_balance])
@pytest.mark.parametrize("given", [False, True])
def test_a_legend_is_inside_its_axes_and_above_the_data(plot, given):
    ax = plot(estimate(name="$\\nonsense_{$"), ax=plt.subplots()[1] if given else None)
    ax.figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert ax.bbox.count_contains(legend.corners()) == 4
    assert legend.y0 > ax.transData.transform((0, 0))[1] + 4
    plt.close(ax.figure)
    with pytest.raises(TypeError, match="estimate_effect's result"):
        plot(estimate().table)

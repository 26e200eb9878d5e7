import pickle
import re
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks import calibrate_pairs
from causallearn_pnlflow import PaperRecipe, cafpono_pair, load_graph, simulate
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.search import directions
from causallearn_pnlflow.search.pair_probability import WEIGHTS, direction_probability


@pytest.mark.parametrize("noise", ["gaussian", "uniform", "laplace"])
def test_orients_post_nonlinear_pairs(noise):
    pairs = [simulate.pair(noise=noise, random_state=seed).data for seed in range(10)]
    assert sum(cafpono_pair(data).score > 0 for data in pairs) >= 9


def test_reports_both_directions(chain):
    graph = cafpono_pair(chain.a, chain.b)
    assert (graph.verdict, graph.cause, graph.effect) == ("directed", "a", "b")
    assert graph.forward.p_value > 0.05 > graph.backward.p_value
    assert graph.forward.hsic < graph.backward.hsic
    assert graph.forward.log_likelihood > graph.backward.log_likelihood
    assert np.corrcoef(graph.forward.noise, np.log(chain.b) - 2 * chain.a**2)[0, 1] > 0.95


def test_swapping_the_columns_negates_the_score_even_with_ties(chain):
    data = chain[["a", "b"]].round(1)
    graph, swapped = cafpono_pair(data), cafpono_pair(data.b, data.a)
    assert swapped.score == -graph.score
    assert swapped == graph
    assert np.array_equal(swapped.backward.noise, graph.forward.noise)


def test_units_change_nothing(chain):
    expected = pytest.approx(cafpono_pair(chain.a, chain.b).score)
    assert cafpono_pair(chain.a * 1e-150, chain.b * 1e150).score == expected
    assert cafpono_pair(chain.a + 5, chain.b + 273.15).score == expected


def test_a_wild_outlier_counts_as_a_rank_and_its_size_changes_nothing(chain):
    wild, wilder = (chain.b.mask(chain.b == chain.b.max(), size) for size in (1e3, 1e300))
    assert cafpono_pair(chain.a, wilder).score == cafpono_pair(chain.a, wild).score
    assert cafpono_pair(chain.a, wilder).cause == "a"
    by_ranks = [cafpono_pair(chain.a, b, model="pnl").score for b in (chain.b, wilder)]
    assert by_ranks[0] == by_ranks[1]


@pytest.mark.filterwarnings("ignore:Too few")
def test_awkward_columns_give_finite_evidence(rng):
    for n_rows in (30, 300):
        x = rng.normal(size=n_rows)
        for y in (x**2, x > 0, x == x.max(), np.maximum(x, 1), rng.poisson(np.exp(x))):
            graph = cafpono_pair(x, y)
            fits = [[f.hsic, f.p_value, f.log_likelihood] for f in (graph.forward, graph.backward)]
            assert np.isfinite([graph.score, *np.ravel(fits), *graph.forward.noise]).all()


def linear_gaussian(rng):
    x, e = rng.normal(size=(2, 500))
    return x, rng.choice([-1, 1]) * x + rng.uniform(0.3, 2) * e


def test_linear_gaussian_pairs_are_undecided(rng):
    graphs = [cafpono_pair(*linear_gaussian(rng)) for _ in range(30)]
    undecided = [graph for graph in graphs if graph.verdict == "undecided"]
    assert len(undecided) >= 27
    assert undecided[0].cause is undecided[0].effect is None
    assert undecided[0].to_numpy().tolist() == [[0, 1], [1, 0]]


def test_unrelated_pairs_are_independent(rng):
    graphs = [cafpono_pair(rng.normal(size=200), rng.poisson(3, 200)) for _ in range(40)]
    independent = [graph for graph in graphs if graph.verdict == "independent"]
    assert len(independent) >= 35
    assert independent[0].get_num_edges() == 0


def test_alpha_none_always_directs_by_the_score(rng):
    for pair in (linear_gaussian(rng), rng.normal(size=(2, 100))):
        graph = cafpono_pair(*pair, alpha=None)
        assert graph.verdict == "directed"
        assert graph.cause == ("X1" if graph.score > 0 else "X2")


def test_auto_picks_the_family_that_made_the_data(rng):
    x, e = rng.normal(size=(2, 1000))
    spread = cafpono_pair(x, x + (1.1 + np.sin(2 * x)) * e)
    distorted = cafpono_pair(x, np.tanh(2 * np.sin(2 * x) + e))
    assert (spread.cause, spread.model) == ("X1", "location-scale")
    assert (distorted.cause, distorted.model) == ("X1", "pnl")
    assert spread.caution is distorted.caution is None


@pytest.mark.parametrize("model", ["pnl", "location-scale"])
def test_a_named_family_is_used_both_ways(chain, model):
    graph = cafpono_pair(chain.a, chain.b, model=model)
    assert graph.forward.model == graph.backward.model == model


@pytest.mark.parametrize("decimals", [12, 1])
def test_pnl_ignores_increasing_transforms(chain, decimals):
    a, b = chain.a.round(decimals), chain.b
    transformed = cafpono_pair(np.exp(9 * a), -1 / b, model="pnl")
    assert transformed.score == cafpono_pair(a, b, model="pnl").score


def test_curves_follow_the_truth_and_are_whole_in_a_copy_made_before_any_read(rng):
    x = rng.uniform(-1, 1, 600)
    y = np.exp(2 * x**2 + rng.uniform(-0.3, 0.3, 600))
    data = np.column_stack([x, y])
    fit = cafpono_pair(data).forward
    data[:] = 0
    copied = pickle.loads(pickle.dumps(fit))
    assert vars(copied).keys() == {own.name for own in fields(fit)}
    assert np.median(np.abs(np.log(copied.fitted) - 2 * x**2)) < 0.03
    assert (np.diff(copied.transformed[y.argsort()]) > 0).all()
    np.testing.assert_array_equal(copied.fitted, fit.fitted)


def test_the_curve_of_a_rating_meets_the_medians_at_its_ends(rng):
    x = rng.integers(5, size=600)
    truth = np.array([-1.28, -0.52, 0, 0.52, 1.28])[x]
    fitted = cafpono_pair(x, np.exp(truth + 0.3 * rng.normal(size=600))).forward.fitted
    assert np.abs(np.log(fitted) - truth).max() < 0.12


def test_a_hidden_common_cause_is_flagged_in_words(rng):
    hidden = rng.choice([-1.0, 0.0, 1.0], 1000) + 0.1 * rng.normal(size=1000)
    x, y = np.exp(hidden) * rng.normal(size=(2, 1000)) ** 3 + [hidden, 3 * hidden**2]
    graph = cafpono_pair(x, y)
    assert "hidden common cause" in graph.caution
    assert graph.caution in repr(graph)


@pytest.mark.parametrize("coarsen", [lambda v: np.round(1.2 * v), lambda v: np.maximum(v, 0)])
def test_ties_do_not_decide_the_direction(coarsen, rng):
    pairs = [linear_gaussian(rng) for _ in range(16)]
    assert abs(np.mean([cafpono_pair(coarsen(x), y).score for x, y in pairs])) < 0.7


def test_a_rounded_effect_is_still_the_effect(chain):
    assert cafpono_pair(chain.a, np.round(3 * np.log(chain.b))).cause == "a"


def test_bad_options_are_named(chain):
    for options in ({"model": "anm"}, {"alpha": 5}, {"model": "location-scale", "recipe": "paper"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            cafpono_pair(chain.a, chain.b, **options)


def test_fine_or_rare_dependence_is_not_called_independent(rng):
    x, e = rng.normal(size=(2, 1000))
    assert cafpono_pair(x, np.cos(6 * x) + 0.2 * e).verdict == "directed"
    assert cafpono_pair(x, x + 0.3 * e > 2.4).verdict != "independent"


def test_location_scale_gives_way_on_a_column_of_mostly_zeros(rng):
    x, e = rng.normal(size=(2, 500))
    with pytest.warns(UserWarning, match="'X2' is one value"):
        assert cafpono_pair(x, np.maximum(x + e, 0), model="location-scale").model == "pnl"


def test_a_rounded_copy_is_undecided_and_forced_alike_in_either_order(rng):
    data = {"fine": (x := rng.normal(size=500)), "coarse": np.round(x)}
    swapped = dict(reversed(data.items()))
    assert cafpono_pair(data).verdict == "undecided"
    assert cafpono_pair(data, alpha=None).cause == cafpono_pair(swapped, alpha=None).cause


def test_probability_is_symmetric_shown_and_saved(chain, tmp_path):
    graph, swapped = cafpono_pair(chain.a, chain.b), cafpono_pair(chain.b, chain.a)
    assert 0.9 < graph.probability < 1
    assert swapped.probability == pytest.approx(1 - graph.probability, abs=1e-15)
    for result in (graph, swapped):
        assert re.search(r"probability 0\.9\d that a causes b", repr(result))
        result.save(tmp_path / "pair.json")
        assert load_graph(tmp_path / "pair.json").probability == result.probability


def test_the_published_recipe_and_old_pickles_have_no_probability(chain):
    published = cafpono_pair(chain.a, chain.b, recipe=PaperRecipe(epochs=2))
    old = cafpono_pair(chain.a, chain.b)
    del old.probability
    for graph in (published, old):
        assert graph.probability is None
        assert "probability" not in repr(graph)


def test_the_verdict_follows_from_the_probability(rng):
    seen = set()
    for level in np.linspace(0.2, 1.5, 8):
        x, e = rng.uniform(-1, 1, (2, 150))
        for alpha, needed in ((0.05, 0.8175), (0.001, 0.9194)):
            graph = cafpono_pair(x, x + level * e, alpha=alpha)
            sure = max(graph.probability, 1 - graph.probability) > needed
            assert graph.verdict == ("directed" if sure else "undecided")
            seen.add(graph.verdict)
    assert len(seen) == 2


@pytest.mark.parametrize("sign", sorted(WEIGHTS.keys() - {"constant"}))
def test_a_warning_sign_moves_the_probability_towards_one_half_and_never_across(sign):
    features = dict.fromkeys(WEIGHTS, 0) | {"constant": 1, sign: np.array([0, 1, 3, 30])}
    chances = direction_probability(4, features, -np.inf)
    assert (np.diff(chances) < 0).all()
    assert chances[-1] > 0.5
    assert direction_probability(-4, features, -np.inf) == pytest.approx(1 - chances)


def test_no_score_gives_certainty_or_outweighs_a_better_common_cause():
    features = dict.fromkeys(WEIGHTS, 0) | {"constant": 1}
    chances = direction_probability(1e3, features, [-np.inf, 0, 20])
    assert chances == pytest.approx([0.999, 0.75, 0.5], abs=6e-4)


def test_the_warning_signs_are_those_of_the_favoured_cause(rng):
    x, e = rng.normal(size=(2, 500))
    for cause, skewed in ((x, False), (np.exp(x / 2), True)):
        data = np.column_stack([cause, np.exp(np.sin(2 * x) + 0.3 * e)])
        for table in (data, data[:, ::-1]):
            found = directions.compare_directions(read_table(table), "auto", 0, torch.device("cpu"))
            assert (found.features["skewed cause"] > 0.5) == skewed


def test_probabilities_come_true_on_flawed_pairs_that_the_calibration_never_saw():
    first = calibrate_pairs.N_PAIRS
    pairs = pd.DataFrame(calibrate_pairs.measure(range(first, first + 70)))
    stated = calibrate_pairs.stated(pairs, WEIGHTS)
    assert (stated > 0.9).sum() >= 6
    assert pairs["right"][stated > 0.9].mean() >= 0.9
    assert stated.mean() == pytest.approx(pairs["right"].mean(), abs=0.12)


def hidden_variable(rng):
    z, e, f = rng.normal(size=(3, 1000))
    return z + 0.5 * e, z**2 + 0.5 * f


def two_populations(rng):
    return (rng.random(1000) < 0.35) * rng.uniform(2, 5, (2, 1)) + rng.normal(size=(2, 1000))


@pytest.mark.parametrize("draw", [hidden_variable, two_populations])
def test_a_hidden_common_cause_beats_both_directions(draw, rng, tmp_path):
    graphs = [cafpono_pair(*draw(rng)) for _ in range(10)]
    flagged = [graph for graph in graphs if "better than either" in (graph.caution or "")]
    assert len(flagged) >= 9
    assert {graph.verdict for graph in flagged} == {"undecided"}
    flagged[0].save(tmp_path / "pair.json")
    assert load_graph(tmp_path / "pair.json").caution == flagged[0].caution


def test_a_pair_that_is_linear_gaussian_in_logs_is_undecided(rng):
    graphs = [cafpono_pair(x, np.exp(x + e)) for x, e in rng.normal(size=(10, 2, 5000))]
    assert sum(graph.verdict == "undecided" for graph in graphs) >= 9


def test_saturating_pairs_are_directed(rng):
    causes = []
    for x, e in rng.normal(size=(5, 2, 1000)):
        mean = np.tanh(1.5 * x)
        effects = (mean + 0.25 * (1.2 + mean) * e, np.tanh(2 * mean + 0.5 * e))
        causes += [cafpono_pair(x, y).cause for y in effects]
    assert causes.count("X1") >= 8
    assert "X2" not in causes


def test_five_classes_do_not_pass_for_the_cause(rng):
    for x, e in rng.normal(size=(6, 2, 1000)):
        grades = np.digitize(x + 0.6 * e, [-1, -0.3, 0.3, 1])
        chosen = (2 * x[:, None] * rng.normal(size=5) + rng.gumbel(size=(1000, 5))).argmax(1)
        for y in (grades, rng.permutation(5)[grades], chosen):
            assert cafpono_pair(x, y).cause != "X2"


def test_five_classes_can_be_the_cause(rng):
    classes = rng.integers(5, size=1000)
    y = np.array([0, 6, -3, 9, 3])[classes] + rng.normal(size=1000)
    assert cafpono_pair(classes, y).cause == "X1"


def test_two_binary_columns_are_a_coin_toss(rng):
    x = rng.random(1000) < 0.2
    graph = cafpono_pair(x, rng.random(1000) < np.where(x, 0.9, 0.3))
    assert graph.verdict == "undecided"
    assert graph.probability == pytest.approx(0.5)


def test_equal_ties_are_taken_as_they_are(rng, monkeypatch):
    # Matching moves to ranks and one family, which would lose a change of spread.
    x, e = rng.normal(size=(2, 2000))
    y = x + (1.1 + np.sin(2 * x)) * e
    data = np.round(4 * np.column_stack([x, y / y.std()]))
    blended = cafpono_pair(data).score
    monkeypatch.setattr(directions, "blend_scores", lambda pair, as_given, matched: matched)
    assert blended > cafpono_pair(data).score + 1

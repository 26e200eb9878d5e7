import numpy as np
import pytest
import torch

from causallearn_pnlflow.inputs.environments import read_labelled_table
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.environment_score import EnvironmentScore
from causallearn_pnlflow.search.gaps import GappyRidge, on_fewer_rows
from causallearn_pnlflow.search.local_score import LocalScore, Term

CPU = torch.device("cpu")
ALONE, BOTH = ParentSet(0, (1,)), ParentSet(0, (1, 2))


def scored(*columns):
    return LocalScore(read_table(dict(zip("abcd", columns, strict=False)), None, "drop"), 0, CPU)


def test_a_fit_stands_in_where_gaps_fall_at_random(rng):
    x, noise, bystander = rng.uniform(-2, 2, (3, 1000))
    score = scored(
        np.sin(2 * x) + x + noise / 2, x, np.where(np.arange(1000) % 10, bystander, np.nan)
    )
    fit, refit = score._cached_fits([Term(ALONE, ()), Term(ALONE, (2,))])
    effect, _, gappy = score.columns
    evidence = on_fewer_rows(fit, effect, effect.known, gappy.known)
    assert evidence == pytest.approx(refit.evidence, abs=2)


@pytest.mark.parametrize("lost", ["high effects", "high noise", "large noise", "high causes"])
def test_gaps_that_depend_on_the_values_make_no_parent(lost, rng):
    x, noise, bystander = rng.normal(size=(3, 2000))
    y = x + noise
    key = {"high effects": y, "high noise": noise, "large noise": abs(noise), "high causes": x}[
        lost
    ]
    score = scored(y, x, np.where(key < np.quantile(key, 0.9), bystander, np.nan))
    alone, both = score([ALONE, BOTH])
    assert both < alone + 3


@pytest.mark.parametrize("case", ["little noise", "some noise", "odd effect"])
def test_gaps_at_random_make_no_parent(case, rng):
    x, noise, *bystanders = rng.normal(size=(4, 1000))
    inner = x**2 + 0.7 * noise
    y = {
        "little noise": np.exp(x + 0.03 * noise),
        "some noise": np.exp(x + 0.15 * noise),
        "odd effect": inner + 0.24 * np.sin(4 * inner),
    }[case]
    score = scored(y, x, *np.where(rng.random((2, 1000)) < 0.2, np.nan, bystanders))
    gains = score.gains([(ALONE.toggled(j), ALONE) for j in (2, 3)])
    assert max(gain.evidence for gain in gains) < -1


@pytest.mark.parametrize("classes", [False, True])
def test_the_weakest_parent_is_judged_on_complete_rows(classes, rng):
    cause, slight, noise, blur = rng.normal(size=(4, 1500))
    y = cause + 0.25 * np.cos(2 * slight) + 0.3 * noise
    y = np.array(list("bca"))[np.digitize(y, [-0.5, 0.5])] if classes else y
    # On all rows, the stand-in would seem to help wherever the cause is missing.
    score = scored(y, np.where(np.arange(1500) % 2, cause, np.nan), cause + 0.3 * blur, slight)
    own = ParentSet(0, (1, 2, 3))
    assert GappyRidge(score.columns).weakest_parents([own, BOTH]) == {own: 2, BOTH: 2}


@pytest.mark.filterwarnings("error")
def test_classes_that_the_complete_rows_lack_have_no_say(rng):
    for _ in range(5):
        cause, bystander, noise, others = rng.normal(size=(4, 3000))
        y = np.where(others > 0, np.digitize(others, [0.4, 0.9]), 3 + (0.25 * cause + noise > 0))
        score = scored(np.array(list("caebd"))[y], cause, np.where(y > 2, bystander, np.nan))
        assert GappyRidge(score.columns).weakest_parents([BOTH]) == {BOTH: 2}


def test_a_column_that_a_shifted_site_lacks_is_no_parent(rng):
    sites = np.arange(1500) % 8
    for _ in range(4):
        x, noise, bystander = rng.normal(size=(3, 1500))
        y = x + 0.5 * noise + 0.3 * (sites == 0)
        data = np.column_stack([y, x, np.where(sites == 0, np.nan, bystander)])
        score = EnvironmentScore(*read_labelled_table(data, None, "drop", sites), 0, CPU)
        score.set_aside_shifts()
        assert score.gains([(BOTH, ALONE)])[0].evidence < 1

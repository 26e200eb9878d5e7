"""`estimate_effect` on studies whose effects are known, beside DoubleML and a causal forest."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from doubleml import DoubleMLData, DoubleMLIRM
from econml.dml import CausalForestDML
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import StratifiedKFold

from causallearn_pnlflow import estimate_effect

from .estimate_problems import PROBLEMS, Generator, Problem
from .harness import Row, Run, show, timed

N_ROWS, N_DRAWS = 1000, 20


class Answer(NamedTuple):
    mean: float
    low: float
    high: float
    individual: np.ndarray


def ours(data: pd.DataFrame, **options: object) -> Answer:
    covariates = list(data.columns.drop(["t", "y"]))
    found = estimate_effect(data, covariates, "t", "y", [1], reference=0, **options)
    return Answer(*found.table.loc[0, ["mean", "low", "high"]], found.individual[1].to_numpy())


def _arrays(data: pd.DataFrame) -> tuple[np.ndarray, ...]:
    data = data.dropna()
    covariates = pd.get_dummies(data.drop(columns=["t", "y"]))
    return tuple(own.to_numpy(float) for own in (covariates, data["y"], data["t"]))


def _boosters() -> tuple[HistGradientBoostingRegressor, HistGradientBoostingClassifier]:
    # Early stopping is quicker than the default, and overfits the chances less.
    options = {"early_stopping": True, "random_state": 0}
    return HistGradientBoostingRegressor(**options), HistGradientBoostingClassifier(**options)


def double_ml(data: pd.DataFrame) -> Answer:
    x, y, t = _arrays(data)
    model = DoubleMLIRM(DoubleMLData.from_arrays(x, y, t), *_boosters())
    model.set_sample_splitting(list(StratifiedKFold(shuffle=True, random_state=0).split(x, t)))
    fitted = model.fit().predictions
    return Answer(
        model.coef[0], *model.confint().iloc[0], (fitted["ml_g1"] - fitted["ml_g0"]).ravel()
    )


def causal_forest(data: pd.DataFrame) -> Answer:
    x, y, t = _arrays(data)
    of_y, of_t = _boosters()
    model = CausalForestDML(
        model_y=of_y, model_t=of_t, discrete_treatment=True, n_jobs=1, random_state=0
    ).fit(y, t, X=x)
    return Answer(model.ate(x), *model.ate_interval(x), model.effect(x))


METHODS = {"estimate_effect": ours, "DoubleML": double_ml, "causal forest": causal_forest}


def judged(answer: Answer, truth: float) -> dict[str, float]:
    covered, width = answer.low <= truth <= answer.high, answer.high - answer.low
    return {"error": abs(answer.mean - truth), "covered": 100.0 * covered, "width": width}


def semi_synthetic(method: Callable[..., Answer], folder: Path) -> Iterator[Row]:
    for k in range(1, 5):
        data = pd.read_csv(folder / f"{k}.csv").rename(columns={"z": "t"})
        if (shared := folder / "covariates.csv").exists():
            data = data.join(pd.read_csv(shared))
        truth = data.pop("true_effect")
        answer, seconds = timed(method, data)
        rows = np.sqrt(np.mean((answer.individual - truth) ** 2))
        yield judged(answer, truth.mean()) | {"rows' error": rows, "s": seconds}


def read_studies(folder: Path) -> dict[str, pd.DataFrame]:
    files = {
        "star": ("effects/star/data.csv", "small", "score"),
        "jobs": ("effects/jobs/data.csv", "treat", "depress2"),
        "lalonde": ("lalonde/nsw_dw.csv", "treat", "re78"),
        "nhefs": ("effects/nhefs/data.csv", "qsmk", "wt82_71"),
    }
    studies = {
        name: pd.read_csv(folder / path).rename(columns={t: "t", y: "y"})
        for name, (path, t, y) in files.items()
    }
    del studies["jobs"]["job_seek"]  # It is measured after the treatment.
    studies["star"] = studies["star"].astype({"schoolidk": "category"})
    return studies


def real(name: str, studies: dict[str, pd.DataFrame]) -> Iterator[Row]:
    for study, data in studies.items():
        answer = METHODS[name](data.dropna()) if name in METHODS else ours(data[["t", "y"]])
        yield {"study": study, "estimate": "{:.4g} ({:.4g} to {:.4g})".format(*answer[:3])}


def simulated(
    method: Callable[..., Answer], problem: Callable[[Generator, int], Problem]
) -> Iterator[Row]:
    truth = problem(np.random.default_rng(N_DRAWS), 1_000_000).effects.mean()
    for seed in range(N_DRAWS):
        data, _, options = problem(np.random.default_rng(seed), N_ROWS)
        try:
            yield judged(method(data, **options), truth) | {"refused": 0}
        except ValueError as refusal:
            if "overlap" not in str(refusal):
                raise
            yield {"refused": 100}


def main() -> None:
    run = Run(__doc__)
    outside = run.data / "outside"
    for family in ("acic", "ihdp"):
        folder = outside / "effects" / family
        means = {
            name: run.measure(f"estimates {family} {name}", semi_synthetic(method, folder)).mean()
            for name, method in METHODS.items()
        }
        show(family, pd.DataFrame(means).T, 2)
    studies = read_studies(outside)
    for name in ("unadjusted", *METHODS):
        show(f"Real studies, {name}", run.measure(f"estimates real {name}", real(name, studies)))
    means = {
        own.__name__: run.measure(
            f"estimates simulated {own.__name__}", simulated(ours, own)
        ).mean()
        for own in PROBLEMS
    }
    show("Simulations", pd.DataFrame(means).T, 2)


if __name__ == "__main__":
    main()

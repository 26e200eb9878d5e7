"""Regression that keeps working in a new environment."""

import math
import warnings
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_scalar

from ..inputs.frames import refuse_shuffled_index
from ..inputs.options import RandomState, as_device, as_seed, check_choice, check_size
from ..inputs.stand_ins import StandIns
from ..inputs.table import Codes, Floats
from .bands import stretch
from .estimator import InvariantEstimator, in_passes
from .models import RegressionModel
from .objective import Objective
from .scaling import Scaler, tamed
from .weak_inputs import weak_inputs


class InvariantRegressor(RegressorMixin, InvariantEstimator):
    """A network whose residual is independent of its features and of the environment.

    Assumes that environments differ only in how the inputs arise, never in the mechanism of the
    target given its causes. It can discard an unstable input only if the training environments
    disturb that input.

    Parameters
    ----------
    model : {"additive", "flow"}
        Additive noise, or a conditional flow, whose spread and shape follow the inputs too.
    gates : bool
        Learn which inputs to use. Without gates the model learns one feature from all of them.
    invariance_weight : float
        Weight of the HSIC penalty. 0 minimises the worst environment's loss alone.
    wasserstein_weight : float
        Weight, within that penalty, of the distance between environments' residuals.
    complexity_weight : float
        The cost of each open gate in training, in log likelihood per row. At 0.07, it closes on an
        input that explains under an eighth of the variance that the others leave. Such a gate is
        opened again if the input is clearly significant and passes a test of invariance.
    hidden_size, n_steps, batch_size, learning_rate
        Units in each of two ReLU layers, and Adam's settings. A batch is split equally among the
        environments.
    calibrate : bool
        Set the width of `predict_quantiles` and `log_density` by rows that a second fit has not
        seen. False saves that time, and gives bands that are too narrow on a few hundred rows.
    stand_ins : list or dict, optional
        The values that mean "no value", for all columns or as a dict by column, in which "y" is the
        target. They count as gaps, which are refused. By default, a conventional code such as -999
        is an error where it does not belong among its column's values. ``()`` says there are none.
    random_state : int, numpy generator or None
        Seed of every draw.
    device : str or torch.device
        Where torch trains.

    Attributes
    ----------
    support_ : ndarray of bool
        For each input, whether the model uses it.
    selected_features_ : list of str
        The names of those that it uses, or X1..Xd by position.

    References
    ----------
    Mueller, Schmier, Ardizzone, Rother and Koethe (2021), arXiv:2010.07167.

    Examples
    --------
    >>> from causallearn_pnlflow import simulate
    >>> data, environments, held_out, _ = simulate.environments("X4", mechanism="relu")
    >>> X, y = data.drop(columns="X4"), data["X4"]
    >>> InvariantRegressor(calibrate=False).fit(X, y, environments).selected_features_
    ['X3']
    """

    model_: RegressionModel
    # Pickles from release 0.1.0 lack these.
    calibrate = True
    _stretch = 1.0

    def __init__(
        self,
        model: str = "additive",
        *,
        gates: bool = True,
        invariance_weight: float = 200.0,
        wasserstein_weight: float = 0.0,
        complexity_weight: float = 0.07,
        hidden_size: int = 64,
        n_steps: int = 800,
        batch_size: int = 192,
        learning_rate: float = 3e-3,
        calibrate: bool = True,
        stand_ins: StandIns = None,
        random_state: RandomState = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        self.model = model
        self.gates = gates
        self.invariance_weight = invariance_weight
        self.wasserstein_weight = wasserstein_weight
        self.complexity_weight = complexity_weight
        self.hidden_size = hidden_size
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.calibrate = calibrate
        self.stand_ins = stand_ins
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike, environments: ArrayLike | None = None) -> Self:
        """Train on rows from two or more environments.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        environments : array-like of shape (n,)
            A label of any type per row, with at least 30 rows for each label. None gives an
            ordinary fit and a warning.

        Returns
        -------
        self
        """
        check_choice("model", self.model, ("additive", "flow"))
        check_scalar(self.gates, "gates", (bool, np.bool_))
        check_scalar(self.calibrate, "calibrate", (bool, np.bool_))
        check_size("complexity_weight", self.complexity_weight)
        inputs, target = self._read_training(X, y, environments, y_numeric=True)
        codes = self._read_environments(environments, len(inputs))
        self._fit(self._without_counters(X, inputs), target, codes, reopen=True)
        self.selected_features_ = np.array(self._input_names(X))[self.support_].tolist()
        if self.gates and not self.selected_features_:
            warnings.warn(
                "Every gate closed, so the model ignores X: no input was both informative about y "
                "and invariant. Pass gates=False to use them all.",
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The target's mean.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        ndarray of shape (n,)
        """
        inputs = self._standardised(X)
        return self._target.invert(in_passes(lambda rows: self.model_.law(rows).mean[0], inputs))

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Floats:
        """The target's quantiles. ``model="additive"`` assumes Gaussian noise of one spread.

        The 90% band is calibrated on held-out rows, and the others are stretched alike.

        Parameters
        ----------
        X : array-like of shape (n, d)
        quantiles : array-like of shape (q,)
            Each strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n, q)
        """
        inputs, shares = self._standardised(X), np.ravel(quantiles).astype(float)
        if not (len(shares) and ((shares > 0) & (shares < 1)).all()):
            raise ValueError(f"quantiles must be strictly between 0 and 1, not {quantiles!r}.")

        def invert(rows: torch.Tensor) -> torch.Tensor:
            law = self.model_.law(rows)
            bounds = torch.cat([law.quantile(share) for share in shares])
            return law.mean.lerp(bounds, self._stretch).T

        return self._target.invert(in_passes(invert, inputs))

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The log density of each row's target, in the target's own units.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)

        Returns
        -------
        ndarray of shape (n,)
        """
        inputs, target = self._standardised(X), check_array(y, ensure_2d=False).ravel()
        check_consistent_length(inputs, target)
        refuse_shuffled_index(X=X, y=y)
        if not self._target.varies.all():
            raise ValueError("y was constant in training, so it has no density.")

        def unstretched(rows: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
            law = self.model_.law(rows)
            return law.log_density(law.mean.lerp(values, 1 / self._stretch)[None])[0]

        standard = in_passes(unstretched, inputs, self._target.apply(target))
        return standard - np.log(self._target.spread * self._stretch)

    def _fit(self, inputs: Floats, target: Floats, codes: Codes, *, reopen: bool = False) -> None:
        """On checked rows. Without `reopen`, the gates' own choice stands."""
        inputs, target = tamed(inputs), tamed(target.astype(float)[:, None])
        self._inputs, self._target = Scaler.of(inputs), Scaler.of(target)
        inputs, target = self._inputs.apply(inputs), self._target.apply(target)[:, 0]
        fit = self._fit_network
        model, support = fit(inputs, target, codes), self._inputs.varies
        if model.gate:
            support &= (model.gate.logits > 0).numpy()
            if reopen and (weak := self._weak_inputs(inputs, target, codes, support)):
                support[weak] = True
                fit = partial(self._fit_network, open_gates=support)
                model = fit(inputs, target, codes)
        self._stretch = stretch(model, fit, inputs, target, codes) if self.calibrate else 1.0
        self.model_, self.support_ = model, support

    def _weak_inputs(
        self, inputs: Floats, target: Floats, codes: Codes, support: NDArray[np.bool_]
    ) -> list[int]:
        varying = np.flatnonzero(self._inputs.varies).tolist()
        kept = tuple(np.flatnonzero(support[varying]).tolist())
        seed, device = as_seed(self.random_state), as_device(self.device)
        return [
            varying[j] for j in weak_inputs(inputs[:, varying], target, codes, kept, seed, device)
        ]

    def _fit_network(
        self,
        inputs: Floats,
        target: Floats,
        codes: Codes,
        open_gates: NDArray[np.bool_] | None = None,
    ) -> RegressionModel:
        def build() -> RegressionModel:
            flow = self.model == "flow"
            model = RegressionModel(inputs.shape[1], self.hidden_size, flow=flow, gated=self.gates)
            if model.gate and open_gates is not None:
                model.gate.hold(torch.tensor(open_gates, device="cpu"))
            return model

        objective = Objective(
            self.invariance_weight, self.wasserstein_weight, self.complexity_weight
        )
        values = torch.tensor(target, dtype=torch.float32, device="cpu")
        model = self._train(build, inputs, values, codes, objective).double()
        errors = target - in_passes(lambda rows: model.law(rows).mean[0], inputs)
        self._refuse_divergence("squared error", mean_square := float(np.mean(errors**2)))
        model.noise_spread.fill_(max(1e-6, math.sqrt(mean_square)))
        return model

    def _standardised(self, X: ArrayLike) -> Floats:
        inputs = self._read_inputs(X)
        return self._inputs.apply(inputs)

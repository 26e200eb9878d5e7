"""Classification that keeps working in a new environment."""

import copy
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from torch import nn

from ..inputs.options import RandomState, check_count, check_size
from ..inputs.stand_ins import StandIns
from ..inputs.table import Codes, Floats
from .calibration import calibration_p_value
from .estimator import InvariantEstimator, in_passes
from .models import ClassificationModel, SinglePrecision, leading_directions, perceptron
from .objective import Objective, Training
from .scaling import Scaler, tamed

# A column that is nearly always the same, such as a pixel at the edge, would otherwise be
# magnified until it identified its rows.
_MAX_RANGE = 4.0
_LAST_LAYER = Training(n_steps=150, batch_size=None, learning_rate=0.03)
_PENALTY_LEVEL = 0.01


class InvariantClassifier(ClassifierMixin, InvariantEstimator):
    """A network whose confidence in the true class is distributed alike in every environment.

    Assumes that environments differ only in how the inputs arise, never in the mechanism of the
    class given its causes.

    Features are learnt from the pooled rows, for as long as some held-out ones allow. Otherwise
    memorised noise would bury weak causes.

    The last layer is then fitted on all rows at once and
    on a few directions, since a whole network would meet the penalty by memorising rows. It is
    penalised only if its probabilities would otherwise mean different things in different
    environments. The penalty assumes that they have similar shares of each class and similarly
    clear cases. It evens out confidence, so the probabilities are not calibrated row by row.

    Parameters
    ----------
    extractor : torch.nn.Module, optional
        Maps a float32 batch of X, which may then have any shape and is not rescaled, to features. A
        copy is trained, except for its frozen parameters, with a linear layer on top. The default
        is two ReLU layers on standardised columns.
    invariance_weight : float
        Weight of the HSIC penalty. 0 minimises the worst environment's loss alone.
    wasserstein_weight : float
        Weight, within that penalty, of the distance between environments' residuals.
    n_components : int
        How many principal components of the features the last layer sees, beside the logits of
        the pooled fit.
    hidden_size, weight_decay, n_steps, batch_size, learning_rate
        Units in each default layer, and Adam's settings for learning the features.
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
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    penalised_ : bool
        Whether the penalty was applied.

    References
    ----------
    Mueller, Schmier, Ardizzone, Rother and Koethe (2021), arXiv:2010.07167.
    """

    def __init__(
        self,
        extractor: nn.Module | None = None,
        *,
        invariance_weight: float = 10.0,
        wasserstein_weight: float = 100.0,
        n_components: int = 8,
        hidden_size: int = 256,
        weight_decay: float = 5e-4,
        n_steps: int = 1600,
        batch_size: int = 512,
        learning_rate: float = 3e-3,
        stand_ins: StandIns = None,
        random_state: RandomState = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        self.extractor = extractor
        self.invariance_weight = invariance_weight
        self.wasserstein_weight = wasserstein_weight
        self.n_components = n_components
        self.hidden_size = hidden_size
        self.weight_decay = weight_decay
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.stand_ins = stand_ins
        self.random_state = random_state
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike, environments: ArrayLike | None = None) -> Self:
        """Train on rows from two or more environments.

        Parameters
        ----------
        X : array-like of shape (n, d), or (n, ...) for an extractor
        y : array-like of shape (n,)
            Two or more classes.
        environments : array-like of shape (n,)
            A label of any type per row, with at least 30 rows for each label. None gives an
            ordinary fit and a warning.

        Returns
        -------
        self
        """
        if not isinstance(self.extractor, nn.Module | None):
            raise TypeError(f"extractor must be a torch.nn.Module, not {self.extractor!r}.")
        check_count("n_components", self.n_components, 1)
        check_size("weight_decay", self.weight_decay)
        inputs, labels = self._read_training(
            X, y, environments, allow_nd=self.extractor is not None
        )
        check_classification_targets(labels)
        self.classes_, positions = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has one class, {labels[0]}. At least two are needed.")
        codes = self._read_environments(environments, len(inputs))
        target = torch.tensor(positions, device="cpu")
        self._scaler = None
        if self.extractor is None:
            inputs = tamed(self._without_counters(X, inputs))
            self._scaler = Scaler.of(inputs, _MAX_RANGE)
            inputs = self._scaler.apply(inputs)
        build = partial(self._build, torch.tensor(inputs[:2], dtype=torch.float32, device="cpu"))
        decay = Objective(complexity_weight=self.weight_decay)
        pooled = self._train(build, inputs, target, np.zeros_like(codes), decay, stop_early=True)
        loss = in_passes(lambda x, y: pooled(x.float(), y).loss, inputs, positions).mean()
        self._refuse_divergence("log loss", loss / np.log(len(self.classes_)))
        extractor = (
            pooled.extractor.double()
            if self.extractor is None
            else SinglePrecision(pooled.extractor)
        )
        features = in_passes(extractor, inputs)
        reduce = leading_directions(
            torch.from_numpy(features), pooled.head.weight.detach().double(), self.n_components
        )
        last = self._fit_last_layer(in_passes(reduce, features), target, codes)
        self.model_ = nn.Sequential(extractor, reduce, last)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class.

        Parameters
        ----------
        X : array-like
            Shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n, classes)
        """
        inputs = self._read_inputs(X, allow_nd=self.extractor is not None)
        inputs = self._scaler.apply(inputs) if self._scaler else inputs
        return in_passes(lambda rows: self.model_(rows).softmax(1), inputs)

    def predict(self, X: ArrayLike) -> NDArray:
        """The likeliest class.

        Parameters
        ----------
        X : array-like
            Shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _fit_last_layer(self, features: Floats, target: torch.Tensor, codes: Codes) -> nn.Linear:
        build = partial(ClassificationModel, nn.Identity(), features.shape[1], len(self.classes_))

        def fit(objective: Objective) -> nn.Linear:
            return self._train(build, features, target, codes, objective, _LAST_LAYER).head.double()

        plain = fit(Objective())
        # The penalty also punishes a sound model, wherever its causes are distributed differently.
        self.penalised_ = bool(self.invariance_weight and codes.any()) and (
            calibration_p_value(in_passes(plain, features), target.numpy(), codes) <= _PENALTY_LEVEL
        )
        if self.penalised_:
            return fit(Objective(self.invariance_weight, self.wasserstein_weight))
        return plain

    def _build(self, sample: torch.Tensor) -> ClassificationModel:
        if self.extractor is None:
            extractor: nn.Module = perceptron(sample.shape[1], self.hidden_size, 1)[:-1]
        else:
            extractor = copy.deepcopy(self.extractor)
        with torch.no_grad():
            n_features = extractor.to("cpu", torch.float32).eval()(sample)[0].numel()
        return ClassificationModel(extractor, n_features, len(self.classes_))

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

from ..inputs import Floats
from ..options import RandomState
from .estimator import InvariantEstimator, Scaler, in_passes, tamed
from .models import ClassificationModel, perceptron


class InvariantClassifier(ClassifierMixin, InvariantEstimator):
    """A network whose confidence in the true class is distributed alike in every environment.

    Assumes that environments differ only in how the inputs arise, never in the mechanism of the
    class given its causes, and that they have similar shares of each class. The penalty evens out
    confidence, so the probabilities rank well but are not calibrated row by row.

    Parameters
    ----------
    extractor : torch.nn.Module, optional
        Maps a batch of X, which may then have any shape and is not rescaled, to features. A copy
        is trained, except for its frozen parameters, with a linear layer on top. The default is
        two ReLU layers on standardised columns.
    invariance_weight : float
        Weight of the HSIC penalty. 0 minimises the worst environment's loss alone.
    wasserstein_weight : float
        Weight, within that penalty, of the distance between environments' residuals.
    hidden_size, n_steps, batch_size, learning_rate
        Units in each default layer, and Adam's settings. A batch is split equally among the
        environments.
    random_state : int, numpy generator or None
        Seed of every draw.
    device : str or torch.device
        Where torch trains.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    References
    ----------
    Mueller, Schmier, Ardizzone, Rother and Koethe (2021), arXiv:2010.07167.
    """

    def __init__(
        self,
        extractor: nn.Module | None = None,
        *,
        invariance_weight: float = 30.0,
        wasserstein_weight: float = 1.0,
        hidden_size: int = 64,
        n_steps: int = 800,
        batch_size: int = 1024,
        learning_rate: float = 3e-3,
        random_state: RandomState = 0,
        device: str | torch.device = "cpu",
    ) -> None:
        self.extractor = extractor
        self.invariance_weight = invariance_weight
        self.wasserstein_weight = wasserstein_weight
        self.hidden_size = hidden_size
        self.n_steps = n_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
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
        inputs, labels = self._read_training(
            X, y, environments, allow_nd=self.extractor is not None
        )
        check_classification_targets(labels)
        self.classes_, target = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has one class, {labels[0]}. At least two are needed.")
        self._scaler = None
        if self.extractor is None:
            self._scaler = Scaler.of(inputs := tamed(inputs))
            inputs = self._scaler.apply(inputs)
        build = partial(self._build, torch.tensor(inputs[:2], dtype=torch.float32))
        self.model_ = self._train(build, inputs, torch.tensor(target), environments)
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
        assert isinstance(self.model_, ClassificationModel)
        network = self.model_.network
        inputs = self._scaler.apply(inputs) if self._scaler else inputs
        return in_passes(lambda rows: network(rows).softmax(1), inputs)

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

    def _build(self, sample: torch.Tensor) -> ClassificationModel:
        if self.extractor is None:
            extractor: nn.Module = perceptron(sample.shape[1], self.hidden_size, 1)[:-1]
        else:
            extractor = copy.deepcopy(self.extractor)
        with torch.no_grad():
            n_features = extractor.to("cpu", torch.float32).eval()(sample)[0].numel()
        return ClassificationModel(extractor, n_features, len(self.classes_))

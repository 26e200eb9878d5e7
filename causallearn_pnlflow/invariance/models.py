"""The networks of invariant prediction: a gate, two regression models and a classifier."""

import torch
from torch import Tensor, nn

from ..numerics.mixture import LogitFlow, Mixture
from .objective import BatchOutput

_N_COMPONENTS = 4
_MIN_SPREAD = 0.01
# Adam moves every weight at one pace, and this makes the gates' logits move faster.
_GATE_PACE = 7.0
_RAMP_WIDTH = 3.0
# A draw's noise is at most 14, so it never brings a gate with this logit onto the ramp.
_HELD_LOGIT = 21.0
# Directions with less than this share of the largest variance are not magnified in full.
_RIDGE = 1e-4


def perceptron(n_inputs: int, hidden_size: int, n_outputs: int) -> nn.Sequential:
    """Two ReLU layers and a linear one."""
    return nn.Sequential(
        nn.Linear(n_inputs, hidden_size, dtype=torch.float32),
        nn.ReLU(),
        nn.Linear(hidden_size, hidden_size, dtype=torch.float32),
        nn.ReLU(),
        nn.Linear(hidden_size, n_outputs, dtype=torch.float32),
    )


class Gate(nn.Module):
    """A learnt 0/1 mask of the inputs, drawn once a batch.

    In training a draw may fall on a ramp between 0 and 1, which gives an exact gradient. A
    straight-through gradient sees only the ramp's ends, and can close the gate of a ReLU's input.
    """

    def __init__(self, n_inputs: int) -> None:
        super().__init__()
        self.slow_logits = nn.Parameter(torch.zeros(n_inputs, device="cpu"))

    @property
    def logits(self) -> Tensor:
        """After training, the inputs with a positive logit are kept."""
        return _GATE_PACE * self.slow_logits

    def hold(self, is_open: Tensor) -> None:
        """Fix each gate (d,) for all of training."""
        logits = torch.where(is_open, _HELD_LOGIT, -_HELD_LOGIT)
        self.slow_logits = nn.Parameter(logits / _GATE_PACE, requires_grad=False)

    def forward(self, inputs: Tensor) -> Tensor:
        """Zero the inputs (n, d) whose gates are closed."""
        if not self.training:
            return inputs * (self.logits > 0)
        chance = torch.rand(len(self.logits), dtype=torch.float32, device="cpu").logit(1e-6)
        return inputs * (0.5 + (self.logits + chance.to(inputs)) / _RAMP_WIDTH).clamp(0, 1)


class RegressionModel(nn.Module):
    """Additive noise, ``y - f(h(x))``, or a conditional flow, ``T(y; h(x))``, gated or not.

    The flow is the logit of a Gaussian mixture's CDF. Without a gate, its h has one output.
    """

    noise_spread: Tensor

    def __init__(self, n_inputs: int, hidden_size: int, *, flow: bool, gated: bool) -> None:
        super().__init__()
        self.flow = flow
        self.gate = Gate(n_inputs) if gated else None
        narrow = flow and not gated
        self.extractor = perceptron(n_inputs, hidden_size, 1) if narrow else nn.Identity()
        n_outputs = 2 + 3 * _N_COMPONENTS if flow else 1
        self.network = perceptron(1 if narrow else n_inputs, hidden_size, n_outputs)
        self.register_buffer("noise_spread", torch.ones((), device="cpu"))

    def forward(self, inputs: Tensor, target: Tensor) -> BatchOutput:
        """For inputs (n, d) and a target (n,), both standardised."""
        features = self._features(inputs)
        outputs = self.network(features)
        if self.flow:
            law, values = self._mixture(outputs), target[None, None]
            loss = -law.log_density(values)[0]
            residual = LogitFlow(law, values).value[0, 0]
        else:
            residual = target - outputs[:, 0]
            # In units of the noise, as a likelihood is, so that one gate cost suits every target.
            loss = residual.square() / (2 * residual.detach().square().mean() + _MIN_SPREAD**2)
        # Otherwise a model could escape the penalty by shrinking its residual.
        residual = residual / (residual.var(correction=0) + _MIN_SPREAD**2).sqrt()
        if self.gate:
            return BatchOutput(loss, residual, features, self.gate.logits.sigmoid().sum())
        return BatchOutput(loss, residual, features if self.flow else outputs, 0.0)

    def law(self, inputs: Tensor) -> Mixture:
        """The target's distribution at each row. Additive noise is taken as Gaussian."""
        outputs = self.network(self._features(inputs))
        if self.flow:
            return self._mixture(outputs)
        means = outputs.T[None]
        return Mixture(torch.zeros_like(means), means, self.noise_spread.log().expand_as(means))

    def _features(self, inputs: Tensor) -> Tensor:
        features: Tensor = self.gate(inputs) if self.gate else self.extractor(inputs)
        return features

    @staticmethod
    def _mixture(outputs: Tensor) -> Mixture:
        """A mean, a spread and a bounded shape, so that the law extrapolates as a ReLU net does."""
        mean, spread = outputs[:, 0], nn.functional.softplus(outputs[:, 1]) + _MIN_SPREAD
        logits, offsets, log_scales = (2 * (outputs[:, 2:] / 2).tanh()).T[None].chunk(3, 1)
        offsets = offsets - (logits.softmax(1) * offsets).sum(1, keepdim=True)
        return Mixture(logits, mean + spread * offsets, spread.log() + log_scales / 2)


class ClassificationModel(nn.Module):
    """An extractor and a linear layer. The residual is the probability of the true class."""

    def __init__(self, extractor: nn.Module, n_features: int, n_classes: int) -> None:
        super().__init__()
        self.extractor = nn.Sequential(extractor, nn.Flatten())
        self.head = nn.Linear(n_features, n_classes, dtype=torch.float32)
        nn.init.zeros_(self.head.weight)

    def forward(self, inputs: Tensor, target: Tensor) -> BatchOutput:
        """For inputs (n, ...) and the classes' positions (n,)."""
        # Classes lead, since torch is slow to reduce a short last axis.
        log_probabilities = self.head(self.extractor(inputs)).T.contiguous().log_softmax(0)
        loss = -log_probabilities.gather(0, target[None])[0]
        centred_logits = log_probabilities - log_probabilities.mean(0)
        squares = sum(p.square().sum() for p in self.parameters() if p.requires_grad)
        return BatchOutput(loss, (-loss).exp(), centred_logits.T, squares / 2)


class SinglePrecision(nn.Module):
    """Runs a user's module in the float32 that it was written for, amid float64 layers."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: Tensor) -> Tensor:
        """The module's outputs, in float64."""
        outputs: Tensor = self.module(inputs.float())
        return outputs.double()


def leading_directions(features: Tensor, logit_weights: Tensor, n_components: int) -> nn.Linear:
    """Whitened coordinates of features (n, p): their principal components and the logits."""
    mean, covariance = features.mean(0), features.T.cov(correction=0).view(features.shape[1], -1)
    principal = torch.linalg.eigh(covariance).eigenvectors[:, -n_components:]
    directions = torch.cat([principal.T, nn.functional.normalize(logit_weights)])
    variances, axes = torch.linalg.eigh(directions @ covariance @ directions.T)
    weight = (axes / (variances + _RIDGE * variances[-1] + 1e-12).sqrt()).T @ directions
    layer = nn.Linear(len(mean), len(weight), device="meta")
    layer.weight, layer.bias = (nn.Parameter(t, False) for t in (weight, -weight @ mean))
    return layer

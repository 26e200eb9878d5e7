"""The result of orienting a pair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..inputs.table import Floats
from .graph import ResultGraph

Verdict = Literal["directed", "undecided", "independent"]


@dataclass(frozen=True, eq=False)
class DirectionFit:
    """The model of one variable given the other.

    Attributes
    ----------
    model : {"pnl", "location-scale"}
        The family that was used.
    noise : ndarray
        The recovered noise, in the data's row order.
    hsic : float
        Dependence between the noise and the presumed cause.
    p_value : float
        Of their independence. A small value says that this direction's model does not fit.
    log_likelihood : float
        Mean log density of the effect's normal scores, less the model's complexity per row.
        With the published recipe, that of the standardised effect on the held-out rows.
    transformed : ndarray
        The learnt increasing transform of the presumed effect, at each row.
    fitted : ndarray
        The model's median of the presumed effect at each row's cause, in the effect's units.
    """

    model: str
    noise: Floats = field(repr=False)
    hsic: float
    p_value: float
    log_likelihood: float
    transformed: Floats = field(repr=False)
    fitted: Floats = field(repr=False)

    def __post_init__(self) -> None:
        for name in ("noise", "transformed", "fitted"):
            object.__setattr__(self, name, np.array(getattr(self, name), dtype=float))

    @classmethod
    def _deferring(cls, curves: Callable[[], tuple[Floats, Floats]], **others: object) -> Self:
        """A fit whose `transformed` and `fitted`, which few callers read, wait until one does."""
        fit = cls.__new__(cls)
        vars(fit).update(others, _curves=curves)
        return fit

    def __getattr__(self, name: str) -> Floats:
        if name not in ("transformed", "fitted"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        vars(self).update(zip(("transformed", "fitted"), vars(self)["_curves"](), strict=True))
        vars(self).pop("_curves", None)
        return np.asarray(vars(self)[name])

    def __getstate__(self) -> dict[str, object]:
        return {own.name: getattr(self, own.name) for own in fields(self)}


class PairEvidence(NamedTuple):
    """What a recipe finds in columns 0 and 1."""

    score: float  # positive for 0 --> 1
    standard_error: float
    forward: DirectionFit
    backward: DirectionFit
    independence_p_value: float
    probability: float | None = None  # of 0 --> 1
    rival_lead: float = -np.inf  # the nats by which a hidden common cause beats both directions
    features: Mapping[str, float] = {}  # from which the probability was calibrated


class PairGraph(ResultGraph):
    """Two variables, and the evidence on which causes which. Built by `cafpono_pair`.

    Attributes
    ----------
    score : float
        Positive for first column --> second. Swapping the columns negates it. The fast
        recipe counts it in standard errors; the published one gives a difference of HSIC.
    probability : float or None
        That the first column causes the second, given that one causes the other. It is calibrated
        with ``model="auto"`` on simulations, most of which break the assumptions. None for the
        published recipe, and for results saved without one.
    verdict : {"directed", "undecided", "independent"}
        The graph has a directed edge, an undirected edge or none.
    cause, effect : str or None
        Names, when the verdict is ``"directed"``.
    forward, backward : DirectionFit
        The fits of first column --> second, and of the reverse.
    model : {"pnl", "location-scale"}
        The family of the direction that the score favours.
    alpha : float or None
        The level of the verdict.
    caution : str or None
        Says in plain words when a hidden common cause fits better than either direction, or when
        neither direction's noise passes as independent.
    """

    _evidence_fields = ("score",)
    # Older pickles lack these.
    probability: float | None = None
    _common_cause = False

    def __init__(
        self,
        names: Sequence[str],
        score: float,
        verdict: Verdict,
        forward: DirectionFit,
        backward: DirectionFit,
        alpha: float | None,
        probability: float | None = None,
        common_cause: bool = False,
    ) -> None:
        adjacency = np.zeros((2, 2), dtype=bool)
        self.cause: str | None = None
        self.effect: str | None = None
        if verdict == "directed":
            cause, effect = (0, 1) if score >= 0 else (1, 0)
            adjacency[cause, effect] = True
            self.cause, self.effect = names[cause], names[effect]
        elif verdict == "undecided":
            adjacency[0, 1] = adjacency[1, 0] = True
        super().__init__(names, adjacency)
        self.score, self.verdict, self.alpha = score, verdict, alpha
        self.probability, self._common_cause = probability, common_cause
        self.forward, self.backward = forward, backward
        self.model = (forward if score >= 0 else backward).model
        self.caution = None if verdict == "independent" else self._caution()

    def _caution(self) -> str | None:
        if self._common_cause:
            return (
                "A hidden common cause, such as a mix of populations, explains this pair better "
                "than either direction. Neither column need cause the other."
            )
        if max(self.forward.p_value, self.backward.p_value) <= (self.alpha or 0.05):
            return (
                "Neither direction leaves noise that is independent of its cause. A hidden common "
                "cause may be at work, or the model may not suit this pair."
            )
        return None

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self:
        fits = {way: DirectionFit(**record["evidence"][way]) for way in ("forward", "backward")}
        return super()._from_record({**record, "evidence": record["evidence"] | fits})

    def _arguments(self) -> dict[str, Any]:
        fields = ("score", "verdict", "forward", "backward", "alpha", "probability")
        private = {"names": self._names, "common_cause": self._common_cause}
        return private | {name: getattr(self, name) for name in fields}

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        scores: dict[tuple[str, ...], float] = {
            self._names: self.score,
            self._names[::-1]: -self.score,
        }
        return (scores.get((source, target), np.nan),)

    def _chance(self) -> list[str]:
        if self.probability is None or self.verdict == "independent":
            return []
        cause, effect = self._names if self.score >= 0 else self._names[::-1]
        # Rounding must not turn a probability into a certainty.
        chance = min(max(self.probability, 1 - self.probability), 0.99)
        return [f"probability {chance:.2f} that {cause} causes {effect}, if one causes the other"]

    def _remarks(self) -> list[str]:
        first, second = self._names
        return [
            f"verdict: {self.verdict} (score {self.score:+.3g}, {self.model} model)",
            *self._chance(),
            f"noise independent of cause: p = {self.forward.p_value:.2g} if {first} is the cause, "
            f"p = {self.backward.p_value:.2g} if {second} is",
            *([self.caution] if self.caution else []),
        ]

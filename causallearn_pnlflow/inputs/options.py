"""Checks of the options that the public functions share."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
import torch

from .names import quoted

RandomState = int | np.random.Generator | np.random.RandomState | None


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Raise unless the value is one of the named choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option} must be one of {quoted(choices)}, not {value!r}.")


def check_alpha(alpha: object, option: str = "alpha") -> float:
    """A level of significance or of confidence."""
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise ValueError(f"{option} must be a number strictly between 0 and 1, not {alpha!r}.")
    return float(alpha)


def check_count(option: str, value: object, minimum: int) -> int:
    """A whole number, no smaller than the minimum."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{option} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def check_size(option: str, value: object, *, positive: bool = False) -> None:
    """Raise unless the value is a finite number that is not negative, or is `positive`."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf or (positive and value == 0):
        kind = "a positive number" if positive else "finite and not negative"
        raise ValueError(f"{option} must be {kind}, not {value!r}.")


def check_n_jobs(n_jobs: object) -> None:
    """Raise unless joblib will understand the value."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")


def as_seed(random_state: RandomState) -> int:
    """One integer that every later draw derives from. None takes fresh entropy."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4))
    return check_count("random_state", random_state, 0)


def as_device(device: str | torch.device) -> torch.device:
    """A device on which torch can compute in float64."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
        return torch.device(device)
    # Which of these torch raises depends on the backend and on how torch was built.
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(f"device={device!r} cannot be used here: {error}") from error

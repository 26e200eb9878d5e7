"""What the two scikit-learn estimators share: their input rules and their one path to a fit."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import nn

from ..inputs.counters import IF_NO_COUNTER, row_counters
from ..inputs.environments import read_environments
from ..inputs.frames import as_pandas, refuse_shuffled_index
from ..inputs.labels import refuse_lookalikes
from ..inputs.names import choose_names, quoted
from ..inputs.options import RandomState, as_device, as_seed, check_count, check_size
from ..inputs.readers import read_cells, refuse_gaps
from ..inputs.screening import DataWarning
from ..inputs.stand_ins import StandIn, StandIns, read_stand_ins, with_gaps
from ..inputs.table import Codes, Floats, Table
from .early_stopping import Checkpoint, held_out_rows
from .objective import Objective, Training, train_model

_ROWS_PER_PASS = 8192
# A short or heavily penalised fit can be a little worse than a blind guess, but not this much.
_DIVERGED = 2.0
# Layers draw their first weights, and dropout its masks, from torch's global generators.
_GLOBAL_GENERATORS = threading.Lock()

Model = TypeVar("Model", bound=nn.Module)


class InvariantEstimator(BaseEstimator):
    """Subclasses list these settings in their constructors, as scikit-learn requires."""

    __metadata_request__fit: ClassVar = {"environments": True}

    invariance_weight: float
    wasserstein_weight: float
    hidden_size: int
    n_steps: int
    batch_size: int
    learning_rate: float
    random_state: RandomState
    device: str | torch.device
    model_: nn.Module
    n_features_in_: int
    # Older pickles lack these. The second holds each input's declared stand-ins, by position.
    stand_ins: StandIns = None
    _stand_ins: Sequence[list[StandIn] | None] = ()

    def _read_training(
        self, X: ArrayLike, y: ArrayLike, environments: object, **options: bool
    ) -> tuple[Floats, NDArray]:
        for name in ("invariance_weight", "wasserstein_weight"):
            check_size(name, getattr(self, name))
        check_size("learning_rate", self.learning_rate, positive=True)
        for name in ("hidden_size", "n_steps", "batch_size"):
            check_count(name, getattr(self, name), 1)
        refuse_shuffled_index(X=X, y=y, environments=environments)
        if y is not None and (gaps := int(pd.isna(np.asarray(_unmasked(y), object)).sum())):
            raise ValueError(f"y has {gaps} missing values (NaN). Drop those rows.")
        # From here on a failure would leave the old model with the new data's names and scales.
        if hasattr(self, "model_"):
            del self.model_
        inputs, target = self._validate(X, y, **options)
        _refuse_bad_labels(target, y, self._stand_ins[-1], classes=is_classifier(self))
        return inputs, target

    def _read_inputs(self, X: ArrayLike, **options: bool) -> Floats:
        check_is_fitted(self, "model_")
        inputs: Floats = self._validate(X, reset=False, **options)
        return inputs

    def _validate(self, X: ArrayLike, *y: ArrayLike, **options: bool) -> Any:  # noqa: ANN401
        # scikit-learn's own messages do not name the column at fault, so a frame is read first.
        X = as_pandas(_unmasked(X))
        if is_frame := isinstance(X, pd.DataFrame) and X.size > 0:
            X = pd.DataFrame(self._read_cells(X, training=bool(y)).values, columns=X.columns)
        found = validate_data(self, X, *y, dtype=np.float64, ensure_all_finite=False, **options)
        if not is_frame:
            inputs = found[0] if y else found
            # The cells of an image are no columns, and are many. They are read as one.
            cells = inputs if inputs.ndim == 2 else inputs.reshape(-1, 1)
            self._read_cells(pd.DataFrame(cells), training=bool(y), find_codes=inputs.ndim == 2)
        return found

    def _read_cells(self, frame: pd.DataFrame, *, training: bool, find_codes: bool = True) -> Table:
        names = choose_names(frame.columns, None)
        if training:
            declared = read_stand_ins(self.stand_ins, [*names, *({"y"} - {*names})])
            self._stand_ins = [declared[name] for name in (*names, "y")]
        stand_ins = {
            name: own if find_codes else own or []
            for name, own in zip(names, self._stand_ins[:-1], strict=False)
        }
        table = read_cells(frame, stand_ins=stand_ins)
        # Labels are numbered as they appear, which new rows would not repeat.
        if text := [n for n, own in zip(table.names, table.types, strict=True) if own.labels]:
            raise TypeError(
                f"Columns that are not real numbers: {quoted(text)}. Encode them first, as "
                "with scikit-learn's OneHotEncoder."
            )
        note = "Stand-ins count as gaps. " if any(stand_ins.values()) else ""
        refuse_gaps(table, f"{note}Drop those rows or fill them in.")
        return table

    def _without_counters(self, X: ArrayLike, inputs: Floats) -> Floats:
        """Training inputs with each row counter made constant, so that a `Scaler` drops it."""
        names = self._input_names(X)
        if counters := row_counters(Table(inputs, names)):
            message = f"{quoted(names[j] for j in counters)} counts the rows, and is not used. "
            warnings.warn(message + IF_NO_COUNTER, DataWarning, stacklevel=3)
            inputs = inputs.copy()
            inputs[:, counters] = 0
        return inputs

    def _input_names(self, X: ArrayLike) -> tuple[str, ...]:
        frame = as_pandas(X)
        if isinstance(frame, pd.DataFrame):
            return choose_names(frame.columns, None)
        return choose_names(pd.RangeIndex(self.n_features_in_), None)

    def _read_environments(self, environments: ArrayLike | None, n_rows: int) -> Codes:
        if environments is not None:
            return read_environments(environments, n_rows)[0]
        message = "No environments were given, so this is an ordinary fit with no invariance."
        warnings.warn(message, UserWarning, stacklevel=3)
        return np.zeros(n_rows, dtype=np.int64)

    def _refuse_divergence(self, measure: str, ratio: float) -> None:
        """`ratio` compares a fit on its own rows with a model that ignores the inputs."""
        if not ratio < _DIVERGED:
            raise RuntimeError(
                f"Training diverged: the {measure} is {ratio:.3g} times that of a blind guess. "
                f"Lower learning_rate, which is {self.learning_rate:g}."
            )

    def _train(
        self,
        build: Callable[[], Model],
        inputs: Floats,
        target: torch.Tensor,
        codes: Codes,
        objective: Objective,
        training: Training | None = None,
        *,
        stop_early: bool = False,
    ) -> Model:
        """Return the model on the CPU, so that it pickles and predicts anywhere.

        `stop_early` is for a target of classes, and holds out some rows of each.
        """
        device, rng = as_device(self.device), np.random.default_rng(as_seed(self.random_state))
        gpus = range(torch.cuda.device_count()) if device.type == "cuda" else []
        with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=gpus), torch.inference_mode(False):
            seed = as_seed(rng)
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed_all(seed)
            with torch.device("cpu"):
                model = build().to(device, torch.float32)
            rows, values = (
                torch.tensor(inputs, dtype=torch.float32, device=device),
                target.to(device),
            )
            checkpoint = None
            if stop_early and (held := held_out_rows(target.numpy(), rng)).any():
                out = torch.as_tensor(held, device=device)
                checkpoint = Checkpoint(rows[out], values[out])
                rows, values, codes = rows[~out], values[~out], codes[~held]
            train_model(
                model,
                rows,
                values,
                codes,
                objective,
                training or Training(self.n_steps, self.batch_size, self.learning_rate),
                rng,
                checkpoint,
            )
        return model.cpu()


@torch.inference_mode()
def in_passes(function: Callable[..., torch.Tensor], *arrays: np.ndarray) -> Floats:
    """Apply a function of rows to a bounded number at a time."""
    parts = (
        torch.tensor(np.ascontiguousarray(array), device="cpu").split(_ROWS_PER_PASS)
        for array in arrays
    )
    return torch.cat(list(map(function, *parts))).numpy()


def _refuse_bad_labels(
    target: NDArray, y: ArrayLike, stand_ins: list[StandIn] | None, *, classes: bool
) -> None:
    """`target` holds the values of the user's `y`, whose dtype may declare its classes."""
    column = with_gaps(pd.DataFrame({"y": target}), ["y"], stand_ins, [0] if classes else [])["y"]
    if gaps := int(column.isna().sum()):
        raise ValueError(f"y has {gaps} missing values (stand-ins). Drop those rows.")
    if target.dtype.kind in "OU" and not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        refuse_lookalikes("y", pd.unique(target).tolist())


def _unmasked(array: ArrayLike) -> ArrayLike:
    """A masked cell becomes a gap. scikit-learn would read the value that it hides."""
    if isinstance(array, np.ma.MaskedArray) and array.mask.any():
        return np.ma.filled(array.astype(float if array.dtype.kind in "biuf" else object), np.nan)
    return array

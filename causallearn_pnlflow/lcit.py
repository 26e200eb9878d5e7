"""LCIT behind causal-learn's interface for conditional independence tests."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import torch
from causallearn.utils.cit import CIT_Base, register_ci_test
from numpy.typing import ArrayLike

from .independence.gaps import OnCompleteRows
from .independence.query import Query, Tester
from .independence.sets import Columns, sets_p_value
from .inputs.clusters import read_table_in_place
from .inputs.names import quoted, read_columns
from .inputs.options import RandomState, as_device, as_seed
from .inputs.readers import refuse_few_rows
from .inputs.row_labels import RowLabels
from .inputs.stand_ins import StandIns
from .inputs.table import Table
from .paper.settings import PaperRecipe
from .results.files import as_path
from .results.lcit_cache import REVISION, LcitCache, open_cache
from .search.recipes import read_recipe

ColumnOrSet = int | str | Iterable[int | str]

_WORKING_PARTS = ("_cache", "_file", "_gaps", "_whole", "_whole_tester", "_tester")
# cdnod passes these on to its test, though they are options of a search.
_SEARCH_OPTIONS = ("node_names", "max_k")


class LCIT(CIT_Base):
    """Latent conditional independence test, registered with causal-learn as ``"lcit"``.

    Maps x and y through their conditional distributions given z, and tests the two latents for
    dependence. Assumes that x or y depends on z smoothly enough to be learnt from the rows at hand.
    Rows that persist, repeat or share a cluster count for less, so keep a series in time order.
    Columns may be of any kind. ``pc`` passes a plain array, so name its categories with `nominal`.

    Parameters
    ----------
    data : array-like or DataFrame of shape (n, d)
        A row per observation. It is copied.
    recipe : {"fast", "paper"} or PaperRecipe
        This package's own test, or the one that Duong and Nguyen (2022) published.
    missing : {"raise", "drop"}
        Refuse gaps (NaN), or give each test the rows that are complete in its own columns.
        Dropping assumes that values are missing completely at random.
    stand_ins : list or dict, optional
        The values that mean "no value", for all columns or as a dict by column. They become gaps,
        so they need ``missing="drop"``. By default, a conventional code such as -999 or "?" is an
        error where it does not belong among its column's values. ``()`` says that there are none.
    nominal : list of int or str, optional
        Columns whose numbers stand for unordered categories. A frame's text and ``Categorical``
        columns need no mention.
    clusters : array-like of shape (n,), str or int, optional
        A label for each row, or the column that holds them. Rows that share one may depend on each
        other, as a patient's visits do. Such a column keeps its position, and counts as constant.
    cache_path : str or Path, optional
        An SQLite file that keeps every result, for this data and these settings alone. A file
        from another revision of the test is left as it is, and results are kept beside it.
    random_state : int, numpy generator or None
        Seed of the published recipe's training. The fast recipe draws nothing.
    device : str or torch.device
        Where torch computes.
    **kwargs
        ``node_names`` and ``max_k``, which ``cdnod`` forwards, are ignored. Others are errors.

    References
    ----------
    Duong and Nguyen (2022), who introduced LCIT.

    Examples
    --------
    >>> import numpy as np
    >>> z, e1, e2 = np.random.default_rng(0).normal(size=(3, 500))
    >>> test = LCIT(np.column_stack([z**2 + e1, np.exp(np.abs(z) + e2), z]))
    >>> test(0, 1) < 0.001, test(0, 1, [2]) > 0.05
    (True, True)
    """

    method = "lcit"

    def __init__(
        self,
        data: ArrayLike,
        *,
        recipe: str | PaperRecipe = "fast",
        missing: str = "raise",
        stand_ins: StandIns = None,
        nominal: Sequence[int | str] = (),
        clusters: RowLabels | None = None,
        cache_path: str | os.PathLike[str] | None = None,
        random_state: RandomState = 0,
        device: str | torch.device = "cpu",
        **kwargs: object,
    ) -> None:
        if unknown := sorted(kwargs.keys() - _SEARCH_OPTIONS):
            raise TypeError(
                f"LCIT has no option {quoted(unknown)}. Its options are recipe, missing, "
                "stand_ins, nominal, clusters, cache_path, random_state and device."
            )
        method, self._recipe = read_recipe(recipe), recipe
        self._seed, self._device = as_seed(random_state), as_device(device)
        self._table = read_table_in_place(data, missing, stand_ins, clusters, nominal)
        method.check(self._table, nominal=len(nominal) > 0)
        # The inherited file cache stays off: it can serve another data set's p-values.
        # It is keyed by a hash of the data's printout, which is slow to make, so it sees no rows.
        super().__init__(self._table.values[:0])
        self.data, self.sample_size = self._table.values, len(self._table.values)
        self._p_values: dict[str, float] = {}
        self._revision = REVISION
        # The results of other revisions, from a pickle. They are kept but never served.
        self._superseded: list[dict[str, float]] = []
        self._cache_path = None if cache_path is None else as_path(cache_path, "cache_path")
        # A test that draws nothing need not be locked out of its cache by fresh entropy.
        unseeded = random_state is None and not method.test_is_random
        self._cache_settings: dict[str, Any] = {
            "recipe": method.description,
            "missing": missing,
            "random_state": None if unseeded else self._seed,
        }
        if classes := [j for j, kind in enumerate(self._table.kinds) if kind.name == "nominal"]:
            self._cache_settings["nominal"] = classes
        if (codes := self._table.clusters) is not None:
            digest = hashlib.sha256(codes.astype("<i8").tobytes())
            self._cache_settings["clusters"] = digest.hexdigest()
        # Opening the file now refuses a bad one before any search begins.
        self._cache  # noqa: B018

    def __call__(
        self, X: ColumnOrSet, Y: ColumnOrSet, condition_set: Iterable[int | str] | None = None
    ) -> float:
        """Test whether two columns, or two sets of columns, are independent given others.

        Parameters
        ----------
        X, Y : int, str, or list or array of them
            Different columns, by position or by name, in either order. A set is tested as a whole,
            which needs the fast recipe.
        condition_set : iterable of int or str, optional
            The other columns. Constant ones are ignored.

        Returns
        -------
        float
            The p-value, which is 1 if X or Y is constant.
        """
        return self._remembered(*self._read_query(X, Y, condition_set))

    def __getstate__(self) -> dict[str, Any]:
        """The data, options and results. The working parts are rebuilt when next needed."""
        state = {name: value for name, value in vars(self).items() if name not in _WORKING_PARTS}
        return state | {"_table": self._table.fields()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        table = state["_table"]
        if "_file" in state:
            # Release 0.1.0 kept every cached result in `_p_values`, and its file is not written.
            table = {"values": table.values, "names": table.names}
            state |= {"_cache_path": None, "_recipe": state.pop("_paper") or "fast"}
        if state.get("_revision") != REVISION:
            superseded = [*state.get("_superseded", []), state["_p_values"]]
            state |= {"_revision": REVISION, "_p_values": {}, "_superseded": superseded}
        self.__dict__.update({k: v for k, v in state.items() if k not in _WORKING_PARTS})
        self._table = Table(**table)

    @cached_property
    def _cache(self) -> LcitCache | None:
        if self._cache_path is None:
            return None
        return open_cache(self._cache_path, self._table.values, self._cache_settings, REVISION)

    @cached_property
    def _tester(self) -> Tester:
        return OnCompleteRows(self._table, self._builder())

    def _builder(self) -> Callable[[Table], Tester]:
        build = read_recipe(self._recipe).independence_test
        return partial(build, seed=self._seed, device=self._device)

    def _read_query(
        self, first: object, second: object, others: Iterable[object] | None
    ) -> tuple[Columns, Columns, Columns]:
        if others is not None and not isinstance(others, Iterable):
            raise TypeError(f"condition_set must be a list of names or positions, not {others!r}.")
        xs, ys, given = map(self._positions, (first, second, () if others is None else others))
        if not xs or not ys:
            raise ValueError("X and Y each need at least one name or position.")
        if len({*xs, *ys, *given}) < len(xs + ys + given):
            raise ValueError(
                f"X, Y and condition_set must be different columns, not {first!r}, {second!r} and "
                f"{others!r}."
            )
        if len(xs + ys) > 2 and self._recipe != "fast":
            raise ValueError("Sets as X or Y need recipe='fast'; the paper tests single columns.")
        return xs, ys, given

    def _positions(self, columns: object) -> Columns:
        if isinstance(columns, str | bytes) or not isinstance(columns, Iterable):
            return (self._position(columns),)
        return tuple(sorted(set(map(self._position, columns))))

    def _position(self, column: object) -> int:
        """An integer is always a position, since causal-learn's searches ask that way."""
        if isinstance(column, str):
            return read_columns("The query", [column], self._table.names)[0]
        if isinstance(column, bool) or not isinstance(column, Integral):
            raise TypeError(f"A column must be a name or an integer position, not {column!r}.")
        if not 0 <= int(column) < self.num_features:
            raise ValueError(f"No column {column}: use positions 0 to {self.num_features - 1}.")
        return int(column)

    def _remembered(self, xs: Columns, ys: Columns, given: Columns) -> float:
        tested = ",".join("+".join(map(str, own)) for own in sorted([xs, ys]))
        key = f"{tested}|{','.join(map(str, given))}"
        if key not in self._p_values:
            p_value = self._cache.find(key) if self._cache else None
            if p_value is None:
                p_value = self._p_value(xs, ys, given)
                if self._cache:
                    self._cache.add(key, p_value)
            self._p_values[key] = p_value
        return self._p_values[key]

    def _p_value(self, xs: Columns, ys: Columns, given: Columns) -> float:
        columns = [*min(xs, ys), *max(xs, ys), *given]
        if not (complete := self._table.complete_rows(columns)).all():
            refuse_few_rows(self._table.select(columns).on(complete))
        if len(xs + ys) > 2:

            def test(query: Query) -> float:
                return self._remembered((query.x,), (query.y,), query.given)

            return sets_p_value(self._table, xs, ys, given, test, self._builder())
        # Going by content makes the answer the same for any order of the columns.
        x, y = sorted(columns[:2], key=self._table.fingerprints.__getitem__)
        return self._tester([Query(x, y, given)])[0]


register_ci_test(LCIT.method, LCIT)

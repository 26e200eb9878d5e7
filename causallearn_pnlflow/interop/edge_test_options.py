"""The keywords that a search passes on to its test. causal-learn's tests ignore a misspelt one."""

import inspect
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from causallearn.utils.cit import CIT, CIT_Base, _custom_ci_tests

from ..independence.query import Tester
from ..inputs.names import quoted
from ..inputs.table import Table
from ..results.files import as_path
from ..results.search_cache import SearchCache
from .cached_tests import CachedTest
from .host_tests import named_test, seeded_globally

Build = Callable[[Table], Tester]

# The host picks these out of **kwargs, so no signature lists them. It also picks KCI's null_ss and
# FastKCI's alpha, but fails on the first, and the second is the name of the search's level.
_HOST_OPTIONS = {
    "kci": (
        *("kernelX", "kernelY", "kernelZ", "kwidthx", "kwidthy", "kwidthz"),
        *("est_width", "polyd", "approx", "use_gp"),
    ),
    "fastkci": ("K", "J", "use_gp"),
    "rcit": ("approx", "num_f", "num_f2", "rcit"),
}
# These take words, such as a kernel's name, and read them only when they are first asked.
_CHECK_LATE = ("kci", "rcit")


class EdgeTestOptions(NamedTuple):
    """Checked. `keywords` go to the test itself, and the search looks after the cache."""

    keywords: Mapping[str, Any] = {}
    cache_path: Path | None = None

    @property
    def description(self) -> dict[str, object]:
        """The keywords as files record them."""
        return {
            name: value if isinstance(value, str | int | float | None) else repr(value)
            for name, value in sorted(self.keywords.items())
        }

    def named(self, name: str, seed: int) -> Build:
        """What builds CAM's test or one of causal-learn's."""
        build = partial(named_test, name=name, seed=seed, options=self.keywords)
        release = version("pygam") if name == "cam" and self.cache_path else None
        return self.cached(build, name, seed, self.description, release)

    def cached(self, build: Build, *settings: object) -> Build:
        """With the cache, if there is one. Opening it now refuses a bad file before the search."""
        if self.cache_path is None:
            return build
        cache = SearchCache(self.cache_path)
        return partial(CachedTest, build=build, cache=cache, settings=settings)


def read_test_options(
    search: Callable[..., object], name: str | None, options: Mapping[str, Any]
) -> EdgeTestOptions:
    """Raise unless the test of that name can use all of the keywords that `search` had left."""
    if not isinstance(name, str | None):
        raise TypeError(f"indep_test must be a test's name or None, not {name!r}.")
    keywords = {key: v.item() if isinstance(v, np.generic) else v for key, v in options.items()}
    path = keywords.pop("cache_path", None)
    registered = None if name == "lcit" else _custom_ci_tests.get(name)
    known = _options_of(registered) if registered else list(_HOST_OPTIONS.get(name or "", ()))
    if unknown := sorted(keywords.keys() - set(known)):
        raise TypeError(_about_unknown(unknown, search, name, known))
    if path is not None and (name is None or registered):
        reason = "nothing shows when a test of your own changes" if name else "nothing is tested"
        raise ValueError(f"cache_path cannot be used with indep_test={name!r}: {reason}.")
    if keywords and name in _CHECK_LATE and not registered:
        _try_out(name, keywords)
    return EdgeTestOptions(keywords, None if path is None else as_path(path, "cache_path"))


def _options_of(test: type) -> list[str]:
    """What a registered test names in its constructors, after the data."""
    return [
        name
        for base in test.__mro__
        if base not in (CIT_Base, object) and "__init__" in vars(base)
        for name in _keywords_of(vars(base)["__init__"])[2:]
    ]


def _keywords_of(function: Callable[..., object]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def _about_unknown(
    unknown: list[str], search: Callable[..., object], name: str | None, known: list[str]
) -> str:
    close = get_close_matches(unknown[0], [*known, "cache_path", *_keywords_of(search)], 1, 0.7)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    if "nominal" in unknown:
        hint = " To declare labels, pass a frame with those columns as astype('category')."
    takes = f" The test takes {', '.join(known)}." if known else ""
    return (
        f"Neither {search.__name__} nor indep_test={name!r} has the option {quoted(unknown)}."
        f"{hint}{takes}"
    )


def _try_out(name: str, keywords: Mapping[str, Any]) -> None:
    """A bad value would otherwise show only after the long search for an order."""
    try:
        with seeded_globally(0):
            test = CIT(np.random.default_rng(0).normal(size=(50, 3)), name, **keywords)
            test(0, 1, [])
            test(0, 1, [2])
    except Exception as error:  # the host raises plain Exceptions
        raise ValueError(f"indep_test={name!r} cannot use {dict(keywords)}: {error}") from error

"""What every benchmark shares: its options, one thread, stored measurements and tables."""

import argparse
import re
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from causallearn_pnlflow.inputs.screening import DataWarning

Result = TypeVar("Result")
Row = Mapping[str, object]


class Run:
    """One run of a benchmark. Each measurement is written to a CSV file as it finishes."""

    def __init__(self, description: str | None, *, needs_data: bool = True) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--data", type=Path, required=needs_data, help="the public data sets")
        parser.add_argument(
            "--out", type=Path, default=Path("build/benchmarks"), help="for results"
        )
        parser.add_argument("--only", default="", help="measure only names that match this regex")
        parser.add_argument("--resume", action="store_true", help="reuse measurements in --out")
        options = parser.parse_args()
        self.data: Path = options.data
        self.out: Path = options.out
        self._only, self._resume = re.compile(options.only), options.resume
        self.out.mkdir(parents=True, exist_ok=True)
        use_one_thread()
        warnings.simplefilter("ignore", DataWarning)
        warnings.filterwarnings("ignore", "No environments|No invariant set|Every gate closed")

    def measure(self, name: str, rows: Iterable[Row]) -> pd.DataFrame:
        """Collect rows, which are given lazily so that a skipped measurement costs nothing."""
        path = self.out / (re.sub(r"\W+", "-", name).strip("-") + ".csv")
        if self._resume and path.exists():
            return pd.read_csv(path)
        if not self._only.search(name):
            return pd.DataFrame()
        frame = pd.DataFrame(list(rows))
        frame.to_csv(path, index=False)
        return frame


def use_one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)


def timed(work: Callable[..., Result], *args: object, **kwargs: object) -> tuple[Result, float]:
    """The result of a call, and the seconds that it took."""
    start = time.perf_counter()
    return work(*args, **kwargs), time.perf_counter() - start


def show(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    """Print a Markdown table."""
    cells = table.astype(object).where(table.notna(), None)
    print(
        f"\n### {title}\n\n{cells.to_markdown(floatfmt=f'.{digits}f', missingval='')}", flush=True
    )

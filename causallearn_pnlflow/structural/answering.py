"""Choose the fits that answer a question rightly despite hidden causes, or refuse it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NoReturn

from ..inputs.names import quoted
from ..results.hidden_causes import HiddenCause
from .confounding import Confounding
from .refits import Fits


class Answering:
    """For a model's own fits, and the hidden causes of its columns.

    Hidden causes leave columns dependent given their parents. The `joint` fits give such columns
    further parents, which are no causes, and answer where that is what it takes.
    """

    def __init__(self, own: Fits, joint: Fits | None, causes: Mapping[str, HiddenCause]) -> None:
        self.own, self.joint, self.causes = own, joint, causes
        places = {variable.name: j for j, variable in enumerate(own.system.variables)}
        self.children = {
            name: [places[c] for c in cause.children] for name, cause in causes.items()
        }
        self._confounding = Confounding(own.whole, own.whole.repeated(self.children))

    def fits(self, question: str, do: Collection[int], outcomes: Sequence[int]) -> Fits:
        """Those that draw the outcomes rightly when some columns are set."""
        if not (faults := self._confounding.misdrawn(self.own.whole, do, outcomes)):
            return self.own
        if not self.joint or self._confounding.misdrawn(self.joint.whole, do, outcomes):
            self.refuse(question, faults)
        return self.joint

    def check_counterfactual(self, do: Collection[int]) -> None:
        """Raise if setting some columns would rerun a biased mechanism."""
        system = self.own.whole
        if biased := self._confounding.biased(system, do, system.below(do)):
            self.refuse(self.described("counterfactual", do), biased)

    def refuse(self, question: str, columns: Collection[int]) -> NoReturn:
        """Name the hidden causes that bias some columns' mechanisms."""
        causes = " and ".join(
            f"{name} (of {quoted(self.causes[name].children)})"
            for name in self._confounding.causes_of(columns)
        )
        raise ValueError(
            f"{question} is confounded: the fitted mechanism of {self.named(columns)} cannot "
            f"allow for the hidden cause {causes}. Measure the cause and add its column, or run an "
            "experiment. To assume that it does not exist, remove its node from "
            "graph.with_hidden() and fit that graph, or search with hidden=False."
        )

    def described(self, method: str, do: Collection[int]) -> str:
        """A call, as a message names it."""
        return f"{method} with {self.named(do)} set" if do else method

    def named(self, columns: Collection[int]) -> str:
        """Some columns, as a message names them."""
        return quoted(dict.fromkeys(self.own.whole.variables[j].name for j in sorted(columns)))

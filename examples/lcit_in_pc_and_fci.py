"""Swap LCIT into PC and FCI, where effects are not linear."""

from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc

from causallearn_pnlflow import metrics, simulate  # The import registers "lcit".

frame, truth = simulate.graph(n_variables=6, noise="mixed", random_state=1)
data = frame.to_numpy()

graphs = {}
for test in ("fisherz", "lcit"):
    graphs[f"PC with {test}"] = pc(data, 0.01, indep_test=test, show_progress=False).G
    # fci has another keyword, and silently ignores indep_test.
    graphs[f"FCI with {test}"] = fci(
        data, independence_test_method=test, alpha=0.01, show_progress=False
    )[0]

print("Pairs wrongly joined or left apart:")
for name, graph in graphs.items():
    comparison = metrics.compare(truth, graph)
    print(f"  {name:<17} {comparison.missing + comparison.extra}")

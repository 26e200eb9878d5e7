"""Compare PC, GES, FCI and our search on a real table, and check a graph that was drawn by hand.

The table is 178 Italian wines, which scikit-learn ships. Nobody knows its true graph. The figure is
written to the current folder.
"""

import networkx as nx
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from sklearn.datasets import load_wine

from causallearn_pnlflow import cafpono_order, check_graph, compare_graphs, make_knowledge, plots

data = load_wine(as_frame=True).data[
    ["alcohol", "malic_acid", "flavanoids", "color_intensity", "hue"]
]

# A wine's chemistry makes its colour. The searches are not told so, and are judged on it.
knowledge = make_knowledge([["alcohol", "malic_acid", "flavanoids"], ["color_intensity", "hue"]])
searches = {"PC": pc, "GES": ges, "FCI": fci, "ours": cafpono_order}
comparison = compare_graphs(data, searches, knowledge=knowledge, n_folds=3)
print(comparison, comparison.edges, sep="\n\n")
plots.plot_comparison(comparison)[0].figure.savefig("comparison.png", dpi=120)

guess = nx.DiGraph([("alcohol", "color_intensity"), ("flavanoids", "hue"), ("malic_acid", "hue")])
print("\nThis graph leaves out the grape variety, which sets the whole chemistry:")
print(check_graph(data, guess))

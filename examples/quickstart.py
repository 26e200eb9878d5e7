"""From a real table to a graph, an effect and a figure; then a comparison with PC and GES.

The table is 442 diabetes patients (Efron et al., 2004), which scikit-learn ships. The figure is
written to the current folder.
"""

from pathlib import Path

from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from sklearn.datasets import load_diabetes

from causallearn_pnlflow import cafpono_order, compare_graphs, fit_model, plots, read_knowledge

names = {"s3": "hdl", "s5": "triglycerides", "s6": "glucose", "target": "progression"}
data = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
data = data[["age", "sex", "bmi", "bp", *names.values()]].astype({"sex": "category"})
knowledge = read_knowledge(Path(__file__).with_name("diabetes_knowledge.txt"))

graph = cafpono_order(data, background_knowledge=knowledge)
print("An edge is --- where the data do not decide its direction.")
print(repr(graph.decided()))
plots.plot_graph(graph).figure.savefig("diabetes.png", dpi=120)

print("\nThe change in a year's progression if BMI were 30 and not 25, if no cause is hidden:")
print(fit_model(data, graph).effect("bmi", "progression", [30], reference=25).round(1))

print("\nBeside PC and GES, with no truth to go by. compare_searches.py reruns our search too.")
comparison = compare_graphs(data, {"PC": pc, "GES": ges, "ours": graph}, n_folds=3)
print(comparison)

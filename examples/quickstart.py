"""From a real table to a graph, an effect and a figure; then a check beside PC and GES.

The table is 442 diabetes patients (Efron et al., 2004), which scikit-learn ships. The figure is
written to the current folder.
"""

from pathlib import Path

from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from sklearn.datasets import load_diabetes

from causallearn_pnlflow import cafpono_order, fit_model, metrics, plots, read_knowledge, simulate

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

print("\nThat table's true graph is unknown. Wrong edges on a simulated one, of six variables:")
simulated, truth = simulate.graph(n_variables=6, n_rows=1000, random_state=0)
estimates = {
    "CAF-PoNo": cafpono_order(simulated, show_progress=False),
    "PC": pc(simulated.to_numpy(), show_progress=False),
    "GES": ges(simulated.to_numpy()),
}
for method, estimate in estimates.items():
    print(f"  {method:<9} SHD {metrics.compare(truth, estimate).shd}")

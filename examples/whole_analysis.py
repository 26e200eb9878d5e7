"""A real table from start to finish: a graph, its stability, effects, and files that keep them.

The data are 442 diabetes patients (Efron et al., 2004), which scikit-learn ships. The pictures and
the files are written to the current folder.
"""

from functools import partial
from pathlib import Path

from sklearn.datasets import load_diabetes

from causallearn_pnlflow import cafpono_order, edge_stability, fit_model, plots, read_knowledge

names = {"s3": "hdl", "s5": "triglycerides", "target": "progression"}
data = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=names)
data = data[["age", "bmi", "bp", *names.values()]]
path = Path(__file__).with_name("diabetes_knowledge.txt")
search = partial(
    cafpono_order, background_knowledge=read_knowledge(path, ignore=["sex", "glucose"])
)

graph = search(data)
print(graph.to_frame(near_misses=True).round(2))
stability = edge_stability(data, search, n_resamples=5)  # take the default for real work
print(stability)
plots.plot_graph(graph, stability=stability).figure.savefig("diabetes.png", dpi=120)
graph.save("diabetes.json")

model = fit_model(data, graph)
plots.plot_effect(model, "bmi", "progression").figure.savefig("effect.png", dpi=120)
patients = data[:3]
print("Three patients, and the same three had their BMI been 3 lower:")
print(patients, model.counterfactual(patients, {"bmi": patients["bmi"] - 3}).round(1), sep="\n")
model.save("diabetes_model.json")

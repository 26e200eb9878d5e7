"""A real table from start to finish: knowledge, search, stability, a picture and a saved graph.

The data are 442 diabetes patients (Efron et al., 2004), which scikit-learn ships. The picture and
the graph are written to the current folder.
"""

from functools import partial
from pathlib import Path

from sklearn.datasets import load_diabetes

from causallearn_pnlflow import cafpono_order, edge_stability, load_graph, plots, read_knowledge

data = load_diabetes(as_frame=True, scaled=False).frame.rename(
    columns={"s3": "hdl", "s5": "triglycerides", "s6": "glucose", "target": "progression"}
)
data = data[["age", "bmi", "bp", "hdl", "triglycerides", "glucose", "progression"]]
knowledge = read_knowledge(Path(__file__).with_name("diabetes_knowledge.txt"))
search = partial(cafpono_order, alpha=0.01, background_knowledge=knowledge)

graph = search(data)
print(repr(graph))

stability = edge_stability(data, search, n_resamples=30)
print(stability)

plots.plot_graph(graph, stability=stability).figure.savefig("diabetes.png", dpi=120)
graph.save("diabetes.json")
print(load_graph("diabetes.json").to_frame())

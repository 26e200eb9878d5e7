"""Orient a real pair, then recover a known graph beside PC and GES."""

from causallearn.graph.SHD import SHD
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from statsmodels.datasets import engel

from causallearn_pnlflow import cafpono_order, cafpono_pair, simulate

print("Income and food spending of 235 Belgian households (Engel, 1857):")
print(repr(cafpono_pair(engel.load_pandas().data[["income", "foodexp"]])))

print("\nSix simulated variables with post-nonlinear mechanisms:")
data, truth = simulate.graph(n_variables=6, n_rows=1000, random_state=0)
graph = cafpono_order(data)
print(repr(graph))

print("\nErrors against the true DAG (an undirected edge counts as one):")
estimates = {
    "CAF-PoNo": graph,
    "PC": pc(data.to_numpy(), show_progress=False).G,
    "GES": ges(data.to_numpy())["G"],
}
for method, estimate in estimates.items():
    print(f"  {method:<9} SHD {SHD(truth, estimate).get_shd()}")

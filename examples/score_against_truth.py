"""Score our search beside PC, GES and DirectLiNGAM, with causal-learn's own metrics."""

from causallearn.graph.AdjacencyConfusion import AdjacencyConfusion
from causallearn.graph.ArrowConfusion import ArrowConfusion
from causallearn.graph.SHD import SHD
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import cafpono_order, simulate, to_graph

frame, truth = simulate.graph(n_variables=7, noise="mixed", random_state=2)
data = frame.to_numpy()

estimates = {
    "ours": cafpono_order(data, show_progress=False),
    "PC": pc(data, show_progress=False).G,
    "GES": ges(data)["G"],
    "DirectLiNGAM": to_graph(DirectLiNGAM(random_state=0).fit(data)),
}
print(f"{'':<13} adjacency recall  arrow recall  SHD")
for method, graph in estimates.items():
    adjacent = AdjacencyConfusion(truth, graph).get_adj_recall()
    arrows = ArrowConfusion(truth, graph).get_arrows_recall()
    print(f"{method:<13} {adjacent:>16.2f} {arrows:>13.2f} {SHD(truth, graph).get_shd():>4}")

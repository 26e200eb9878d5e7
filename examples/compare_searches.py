"""Score CAF-PoNo beside PC, GES and DirectLiNGAM, with causal-learn's own metrics."""

import numpy as np
from causallearn.graph.AdjacencyConfusion import AdjacencyConfusion
from causallearn.graph.ArrowConfusion import ArrowConfusion
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.SHD import SHD
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.FCMBased.lingam import DirectLiNGAM
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import cafpono_order, simulate

frame, truth = simulate.graph(n_variables=7, noise="mixed", random_state=2)
data, nodes = frame.to_numpy(), truth.get_nodes()

lingam = GeneralGraph(nodes)
# LiNGAM's matrix has effects in its rows.
for effect, cause in np.argwhere(DirectLiNGAM(random_state=0).fit(data).adjacency_matrix_):
    lingam.add_directed_edge(nodes[cause], nodes[effect])

estimates = {
    "CAF-PoNo": cafpono_order(data, show_progress=False),
    "PC": pc(data, show_progress=False).G,
    "GES": ges(data)["G"],
    "DirectLiNGAM": lingam,
}
print(f"{'':<13} adjacency recall  arrow recall  SHD")
for method, graph in estimates.items():
    adjacent = AdjacencyConfusion(truth, graph).get_adj_recall()
    arrows = ArrowConfusion(truth, graph).get_arrows_recall()
    print(f"{method:<13} {adjacent:>16.2f} {arrows:>13.2f} {SHD(truth, graph).get_shd():>4}")

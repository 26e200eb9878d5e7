import torch
from torch import nn

from causallearn_pnlflow.paper.lcit import normalised_network


def test_the_network_is_torchs_own_in_training_and_after():
    generator = torch.Generator().manual_seed(0)
    norms = [nn.BatchNorm1d(size, momentum=1) for size in (4, 5)]
    reference = nn.Sequential(nn.Linear(3, 4), norms[0], nn.LeakyReLU(), nn.Linear(4, 5), norms[1])
    for parameter in reference.parameters():
        nn.init.normal_(parameter, generator=generator)
    parameters = [p.reshape(1, len(p), -1) for p in reference.parameters()]
    training, new = (torch.randn(1, 3, n, generator=generator) for n in (20_000, 7))
    found = normalised_network(parameters, training, training)
    torch.testing.assert_close(found[0].T, reference(training[0].T), atol=1e-3, rtol=1e-3)
    found = normalised_network(parameters, new, training)
    torch.testing.assert_close(found[0].T, reference.eval()(new[0].T), atol=1e-3, rtol=1e-3)

import copy

import torch

from driver_models.adamw import AdamW


def test_it_takes_the_steps_of_torchs_own_bit_for_bit():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Conv2d(3, 4, 3), torch.nn.Linear(2, 2)])  # one is unused
    ours = ours.to(memory_format=torch.channels_last)
    theirs, pictures = copy.deepcopy(ours), torch.randn(5, 3, 8, 8)
    optimisers = (
        AdamW(ours.parameters(), 0.01, weight_decay=0.1),
        torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1, fused=True),
    )
    for network, optimiser in zip((ours, theirs), optimisers, strict=True):
        for _ in range(5):
            optimiser.zero_grad()
            network[0](pictures).square().mean().backward()
            optimiser.step()
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))

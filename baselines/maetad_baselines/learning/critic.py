"""MAPPO's central critic. It is used in training only."""

import torch
from torch import Tensor, nn

from maetad_baselines.policies.networks import mlp

_FACTS = 10
_WIDTH = 32


def central_facts(profile: Tensor, line: Tensor, matched: Tensor, errors: Tensor) -> Tensor:
    """[B, N] arrays to [R, facts]: the global state as it bears on each agent, and on all."""
    copies, agents = profile.shape

    def share(group: Tensor) -> Tensor:
        """The share of all agents that are in each agent's group."""
        sizes = errors.new_zeros(copies, int(group.max()) + 1)
        return sizes.scatter_add_(1, group, torch.ones_like(errors)).gather(1, group) / agents

    together = share(profile * (line.max() + 1) + line)
    mine = torch.stack(
        [matched, errors.log1p(), together / share(line), together / share(profile), together]
    )
    return torch.cat([mine, mine.mean(-1, keepdim=True).expand_as(mine)]).flatten(1).T


class CentralCritic(nn.Module):
    """Corrects the value that an agent estimates alone, from the global state."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(1 + _FACTS, _WIDTH, 1)

    def forward(self, values: Tensor, facts: Tensor) -> Tensor:
        return values + self.layers(torch.cat([values[..., None], 2 * facts - 1], -1))[..., 0]

"""The networks of the learned policies. Each maps observations to one score per aggregator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import nn

Layout = Mapping[str, slice]

# Utilities are compared on a scale that is logarithmic above this size.
_SMALL_UTILITY = 0.05
_CONTEXT = 8


@contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to gain from threads, which crawl when a core is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers of these sizes, with a ReLU between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def size(part: slice) -> int:
    return part.stop - part.start


class PieceReader(nn.Module):
    """Reads an agent's data and positions, and nothing else."""

    def __init__(self, layout: Layout, width: int, outputs: int) -> None:
        super().__init__()
        self.layout = layout
        inputs = size(layout["data"]) + size(layout["positions"])
        self.layers = mlp(inputs, width, width // 2, outputs)

    def piece(self, observations: torch.Tensor) -> torch.Tensor:
        """The input, roughly centred: a blank reading is then -1, and a missing one 0."""
        data, positions = (observations[:, self.layout[name]] for name in ("data", "positions"))
        held = nn.functional.interpolate(positions[:, None], data.shape[1])[:, 0]
        return torch.cat([3 * data - held, positions - 0.25], -1)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(self.piece(observations))


class Scorer(nn.Module):
    """One small network scores every aggregator from the agent's experience of it.

    The piece adds a prior for each aggregator. Apart from that prior the aggregators are treated
    alike, so a rule for exploring them is learned once.
    """

    def __init__(self, layout: Layout, width: int) -> None:
        super().__init__()
        self.layout = layout
        self.n_aggregators = size(layout["connection"])
        self.summary_size = hidden = width // 4
        self.reader = PieceReader(layout, width, self.n_aggregators + _CONTEXT)
        self.each = nn.Linear(6, hidden)
        self.shared = nn.Linear(_CONTEXT + 4, hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.compare = nn.Linear(hidden, hidden, bias=False)
        self.score = nn.Linear(hidden, 1)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.scores_and_summary(observations)[0]

    def scores_and_summary(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return [B, M] scores, and [B, summary_size] features for a critic."""
        connection, utility, tried, loads = (
            observations[:, self.layout[name]]
            for name in ("connection", "utility", "tried", "loads")
        )
        prior, context = self.reader(observations).split([self.n_aggregators, _CONTEXT], -1)
        prior = prior.log_softmax(-1)
        belief = prior.exp()
        level = torch.asinh(utility / _SMALL_UTILITY) / 2
        best = level.masked_fill(tried == 0, level.min()).amax(-1, keepdim=True)
        load = loads * self.n_aggregators - 1
        each = torch.stack([connection, tried, level, (level - best) * tried, load, belief], -1)
        current = [(part * connection).sum(-1, keepdim=True) for part in (level, belief)]
        shared = torch.cat([context, best, tried.mean(-1, keepdim=True), *current], -1)
        hidden = (self.each(each) + self.shared(shared)[:, None]).relu()
        hidden = (self.mix(hidden) + self.compare(hidden.mean(1, keepdim=True))).relu()
        return self.score(hidden)[..., 0], hidden.mean(1)


class ScorerPerAgent(nn.Module):
    """A `Scorer` for each agent. An observation's last number is the index of its agent."""

    def __init__(self, layout: Layout, width: int, n_agents: int) -> None:
        super().__init__()
        self.scorers = [Scorer(layout, width) for _ in range(n_agents)]
        self.agents = nn.ModuleList(self.scorers)
        self.summary_size = self.scorers[0].summary_size

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.scores_and_summary(observations)[0]

    def scores_and_summary(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scores = observations.new_empty(len(observations), self.scorers[0].n_aggregators)
        summary = observations.new_empty(len(observations), self.summary_size)
        for index in observations[:, -1].unique().tolist():
            rows = observations[:, -1] == index
            scorer = self.scorers[int(index)]
            scores[rows], summary[rows] = scorer.scores_and_summary(observations[rows])
        return scores, summary

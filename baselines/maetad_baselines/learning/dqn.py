"""Independent double DQN, with a duelling head and TD(lambda) targets."""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property

import torch
from torch import Tensor

from maetad_baselines.learning.learner import Learner, Transitions

_REPLAY_BATCHES = 8


class DQN(Learner):
    @cached_property
    def _replay(self) -> deque[Transitions]:
        return deque(maxlen=_REPLAY_BATCHES)

    def probabilities(self, scores: Tensor, remaining: float) -> Tensor:
        epsilon = self.settings.exploration * (1 + remaining) / 2
        greedy = (scores == scores.amax(0)).float()
        return (1 - epsilon) * greedy / greedy.sum(0) + epsilon / len(scores)

    def losses(self, played: Transitions, remaining: float) -> Iterator[dict[str, Tensor]]:
        self._replay.append(played)
        target = deepcopy(self.network)
        for rows in self.minibatches():
            drawn = torch.randint(
                len(self._replay), (), generator=self.generator, device=self.device
            )
            batch = self._replay[int(drawn)].take(rows)
            reading = self.network.read(batch.pieces)
            values = _action_values(self.network(reading, batch.features)[0])
            with torch.no_grad():
                later = _action_values(target(target.read(batch.pieces), batch.features)[0])
                best = later.gather(1, values.max(1, keepdim=True).indices)[:, 0]
                returns = self.returns(batch.rewards[..., 0], best)
            chosen = values[:-1].gather(1, batch.actions[..., 0])[:, 0]
            loss = torch.nn.functional.smooth_l1_loss(chosen, returns)
            yield self.with_label_loss({"loss": loss, "value_loss": loss}, reading, batch.labels)


def _action_values(outputs: Tensor) -> Tensor:
    """[T, M, R]: the state's value, plus each aggregator's advantage."""
    scores, values = outputs.unbind(-1)
    return scores + (values - scores).mean(1, keepdim=True)

"""PPO. A central critic makes it MAPPO, and a network with memory makes it recurrent PPO."""

from collections.abc import Iterator

import torch
from torch import Tensor

from maetad_baselines.learning.learner import Learner, Transitions

_CLIP = 0.2


class PPO(Learner):
    def probabilities(self, scores: Tensor, remaining: float) -> Tensor:
        return scores.softmax(0)

    def losses(self, played: Transitions, remaining: float) -> Iterator[dict[str, Tensor]]:
        steps = len(played.actions)
        with torch.no_grad():
            old_logs, old_values = self._heads(played.outputs, played.facts)
            old_chosen = old_logs[:steps].gather(1, played.actions[..., 0])[:, 0]
            returns = self.returns(played.rewards[..., 0], old_values)
            advantages = returns - old_values[:steps]
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        played = Transitions(*(part[:steps] for part in played))
        for rows in self.minibatches():
            batch, advantage = played.take(rows), advantages[:, rows]
            reading = self.network.read(batch.pieces)
            logs, values = self._heads(self.network(reading, batch.features)[0], batch.facts)
            log_ratio = logs.gather(1, batch.actions[..., 0])[:, 0] - old_chosen[:, rows]
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1 - _CLIP, 1 + _CLIP)
            policy_loss = -torch.minimum(ratio * advantage, clipped * advantage).mean()
            value_loss = torch.nn.functional.mse_loss(values, returns[:, rows])
            entropy = -(logs.exp() * logs).sum(1).mean()
            bonus = self.settings.entropy * remaining * entropy
            figures = {
                "loss": policy_loss + self.settings.value_weight * value_loss - bonus,
                "policy_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "kl": (ratio - 1 - log_ratio).mean(),
            }
            yield self.with_label_loss(figures, reading, batch.labels)

    def _heads(self, outputs: Tensor, facts: Tensor) -> tuple[Tensor, Tensor]:
        """[T, M, R] log-probabilities, and [T, R] values."""
        scores, shares = outputs.unbind(-1)
        values = shares.mean(1)
        return scores.log_softmax(1), self.critic(values, facts) if self.critic else values

"""One policy's results on a list of episodes."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from maetad_baselines.evaluation.episodes import Player
from maetad_baselines.evaluation.ranking import detection_quality
from maetad_baselines.policies.base import Policy, is_informed
from maetad_env.game.responses import gains


@dataclass(frozen=True)
class Run:
    """The results of one training seed, as JSON values."""

    informed: bool
    episodes: dict[str, list[float]]
    """A value per episode: `return` (an agent's mean), `welfare` (summed over the steps), and at
    the end `matched`, `settled` and `nash_conv`."""
    steps: dict[str, list[float]]
    """The mean `welfare` and `matched` at each step."""
    detection: dict[str, float] | None
    """`auroc` and `average_precision` of `anomaly_score`, if some pieces held a defect."""
    curve: list[tuple[int, float]]
    """(environment steps, validation score) through training; empty if unknown."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(policy: Policy, env: Any, seeds: Iterable[int]) -> Run:
    """Play one episode per seed."""
    player = Player(policy, env)
    totals, steps, scores, defects = [], [], [], []
    for seed in seeds:
        episode = player.play(seed)
        before, last = episode.profiles[-2:]
        nash_conv = gains(episode.games[-1].deviations(last), last).sum()
        matched = episode.infos["matched"].mean(-1)
        settled = nash_conv == 0 and (before == last).all()
        returned = episode.rewards.sum(0).mean()
        totals.append([returned, episode.welfare.sum(), matched[-1], settled, nash_conv])
        steps.append([episode.welfare, matched])
        if env.scenario.rules.defect_rate:
            scores.append(episode.infos["anomaly_score"])
            defects.append(episode.infos["defective"])
    names = ("return", "welfare", "matched", "settled", "nash_conv")
    return Run(
        informed=is_informed(policy),
        episodes=dict(zip(names, _short(np.transpose(totals)), strict=True)),
        steps=dict(zip(("welfare", "matched"), _short(np.mean(steps, 0)), strict=True)),
        detection=detection_quality(np.ravel(defects), np.ravel(scores)),
        curve=[(int(count), float(score)) for count, score in getattr(policy, "curve", [])],
    )


def _short(rows: np.ndarray) -> list[list[float]]:
    """Six digits are all that float32 detectors give, and they keep result files small."""
    return [[float(f"{value:.6g}") for value in row] for row in rows]

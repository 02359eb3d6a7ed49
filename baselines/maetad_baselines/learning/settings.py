"""How a baseline is trained."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from maetad_baselines.policies.registry import LEARNED
from maetad_env import checks

BUDGETS = {
    "digits": 80_000,
    "lookalike": 400_000,
    "shuffled": 300_000,
    "stream": 60_000,
    "large": 40_000,
}

_LOWEST = {"seed": 0, "width": 4, "batch_size": 2}
_HIGHEST = {"width": 8192}


@dataclass(frozen=True)
class TrainSettings:
    algorithm: str = "ppo"
    """`ppo`, `dqn`, `mappo` or `classifier`."""
    seed: int = 0
    steps: int = 100_000
    """The budget in environment steps, in each of which all agents of one copy act. Unless it is
    given, a built-in scenario has its own, in `BUDGETS`."""
    per_agent: bool = False
    """One network per agent in place of a shared one, for `ppo` and `dqn`."""
    width: int = 128
    """Units in the network's first layer."""
    episode_steps: int = 10
    """The length of training episodes. Short ones show more samples for the same budget."""
    agents_at_once: int = 768
    """The number of copies is chosen to hold about this many agents."""
    batch_size: int = 1024
    epochs: int = 1
    """How many times an agent's step is learned from, on average."""
    learning_rate: float = 0.004
    """At the start; it falls linearly to 0."""
    gamma: float = 0.75
    gae_lambda: float = 0.4
    entropy: float = 0.02
    """PPO's entropy bonus at the start; it falls linearly to 0."""
    exploration: float = 0.3
    """DQN's chance of a random action at the start; it falls linearly to 0."""
    checkpoints: int = 20
    """How many times the policy is validated and saved."""

    def __post_init__(self) -> None:
        checks.choice("algorithm", self.algorithm, LEARNED)
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is int:
                value = checks.whole_number(
                    name, value, _LOWEST.get(name, 1), _HIGHEST.get(name, 2**32 - 1)
                )
            elif field.type is float:
                value = checks.number(name, value)
            object.__setattr__(self, name, value)
        if self.per_agent and self.algorithm not in ("ppo", "dqn"):
            raise ValueError(f"per_agent is for ppo and dqn, not {self.algorithm}")

    @classmethod
    def for_scenario(cls, scenario: str, steps: int | None = None, **given: Any) -> "TrainSettings":
        return cls(steps=BUDGETS.get(scenario, cls.steps) if steps is None else steps, **given)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

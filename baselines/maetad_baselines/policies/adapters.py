"""Other kinds of policy as batched ones: `act` on dicts, functions, torch modules, SB3 models."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

import numpy as np

from maetad_baselines.policies.base import BatchedPolicy, Policy, is_informed, table_shape
from maetad_baselines.policies.views import Env, ParallelView, PublicView, in_order
from maetad_env import checks

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn


def batched(policy: Policy) -> BatchedPolicy:
    """A subclass that overrides `act` plays through it, whatever it inherits."""
    if isinstance(policy, BatchedPolicy) and type(policy).act is BatchedPolicy.act:
        return policy
    return DictPolicy(policy)


def as_policy(source: Any) -> Policy | None:
    """Return a policy as it is, a model or module in its adapter, and None for anything else."""
    if isinstance(source, type):
        return None
    if callable(getattr(source, "act", None)) and callable(getattr(source, "reset", None)):
        return source
    if hasattr(source, "predict") and hasattr(source, "observation_space"):
        return ModelPolicy(source)
    # No module can exist before torch is imported, and importing it takes seconds.
    if "torch" in sys.modules and isinstance(source, sys.modules["torch"].nn.Module):
        return ModulePolicy(source)
    return None


class DictPolicy(BatchedPolicy):
    """Plays `act(env, observations)` in a batch of one, so the policy is never copied."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.informed = is_informed(policy)

    def start(self, env: Env) -> None:
        if env.num_envs != 1:
            raise ValueError(f"act plays one episode at a time, not {env.num_envs}")
        super().start(env)
        self._shown = ParallelView(env) if self.informed else PublicView.of(env)
        self.policy.reset()
        self._read_strategies()

    def choose(self, observations: np.ndarray) -> np.ndarray:
        by_agent = dict(zip(self.env.possible_agents, observations[0], strict=True))
        profile = in_order(self._shown, self.policy.act(self._shown, by_agent))
        self._read_strategies()
        return profile[None]

    def _read_strategies(self) -> None:
        """An attribute of that name that is not [N, M] means something else."""
        found, self.strategies = getattr(self.policy, "strategies", None), None
        if isinstance(found, Mapping):
            found = [found.get(agent) for agent in self.env.possible_agents]
        if found is not None:
            with suppress(ValueError):
                self.strategies = checks.shaped("", found, *table_shape(self.env)[1:])[None]


class FunctionPolicy(BatchedPolicy):
    """A function from [B, N, O] observations to [B, N] aggregators, or to [B, N, M] scores.

    A recurrent one takes its memory second, None at first, and returns (choices, memory).
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        # The second argument's default tells a memory from an option. A traced module has neither.
        self._second_default: object = False
        with suppress(ValueError, IndexError):
            second = list(signature(function).parameters.values())[1]
            self._second_default = second.kind < Parameter.VAR_POSITIONAL and second.default

    def start(self, env: Env) -> None:
        super().start(env)
        self._memory = [None] if self._second_default is Parameter.empty else []

    def choose(self, observations: np.ndarray) -> np.ndarray:
        shape, output = table_shape(self.env), self._call(observations)
        if isinstance(output, tuple):
            if self._second_default is None or self._second_default is Parameter.empty:
                self._memory = [output[-1]]
            output = output[0]
        output = getattr(output, "logits", output)
        # NumPy has no bfloat16, which torch gives under autocast.
        output = output.cpu().double() if hasattr(output, "double") else output
        chosen = checks.numeric_array("the policy's output", output)
        rows = shape[0] * shape[1]
        if chosen.shape in (shape, (rows, shape[2])) and chosen.shape != shape[:2]:
            if np.isnan(chosen).any():
                raise ValueError("the policy's scores hold NaN")
            chosen = chosen.argmax(-1)
        if chosen.shape not in (shape[:2], (rows,)):
            raise ValueError(
                f"the policy must return an aggregator for each agent, {list(shape[:2])}, or a "
                f"score for each aggregator, {list(shape)}, not shape {list(chosen.shape)}"
            )
        return chosen.reshape(shape[:2])

    def _call(self, observations: np.ndarray) -> Any:
        return self.function(observations, *self._memory)


class ModulePolicy(FunctionPolicy):
    """A torch module is such a function of [B x N, O] rows, run in evaluation mode."""

    def __init__(self, module: "nn.Module") -> None:
        from torch import nn

        if isinstance(module, nn.RNNBase | nn.RNNCellBase):
            raise TypeError(
                f"a bare {type(module).__name__} is not a policy: put it in a module whose "
                "forward(observations, memory) returns (scores, memory)"
            )
        super().__init__(module.forward)
        self.module = module

    def _call(self, observations: np.ndarray) -> object:
        import torch

        rows = torch.as_tensor(np.concatenate(observations))
        modes = {part: part.training for part in self.module.modules()}
        try:
            with torch.no_grad():
                rows = rows.to(next(self.module.parameters(), rows))
                return self.module.eval()(rows, *self._memory)
        finally:
            for part, training in modes.items():
                part.training = training


class ModelPolicy(BatchedPolicy):
    """A stable-baselines3 model, recurrent or not, that plays every agent deterministically."""

    def __init__(self, model: "BaseAlgorithm") -> None:
        super().__init__()
        self.model = model

    def start(self, env: Env) -> None:
        super().start(env)
        agent, model = env.possible_agents[0], self.model
        here = env.observation_space(agent).shape, env.action_space(agent)
        if (trained := (model.observation_space.shape, model.action_space)) != here:
            raise ValueError(
                f"the model does not fit: its observations' shape and its actions are {trained}, "
                f"but this environment has {here}"
            )
        self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        self._memory: tuple[np.ndarray, ...] | None = None

    def choose(self, observations: np.ndarray) -> np.ndarray:
        rows = np.concatenate(observations)
        if self._normalizer is not None:
            rows = self._normalizer.normalize_obs(rows)
        actions, self._memory = self.model.predict(rows, self._memory, deterministic=True)
        return actions.reshape(observations.shape[:2])

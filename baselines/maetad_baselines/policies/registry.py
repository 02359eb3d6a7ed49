"""Finding a policy by name, by path or as `module:attribute`."""

import os
import re
from inspect import Parameter, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from maetad_baselines.policies.base import Policy
from maetad_baselines.policies.best_response import (
    BestResponse,
    InertialBestResponse,
    SequentialBestResponse,
)
from maetad_baselines.policies.controls import Probe, Random, Truth
from maetad_baselines.policies.dynamics import DYNAMICS
from maetad_env import checks

SCRIPTED: dict[str, type[Policy]] = {
    "random": Random,
    "truth": Truth,
    "probe": Probe,
    "best-response": BestResponse,
    "best-response-inertia": InertialBestResponse,
    "best-response-sequential": SequentialBestResponse,
    **DYNAMICS,
}
LEARNED = ("classifier", "ppo", "dqn", "mappo")
SHIPPED = Path(__file__).parents[1] / "shipped"


def policy(source: Any, seed: int = 0) -> Policy:
    """Return the policy that `source` stands for.

    It is a name, the folder of a trained policy, a policy, a class or function that makes one from
    a seed, or `module:attribute` naming either of the last two.
    """
    seed = checks.whole_number("seed", seed, 0)
    source = locate(source)
    if isinstance(source, str) and source in SCRIPTED:
        return SCRIPTED[source](seed)
    if isinstance(source, str | os.PathLike):
        from maetad_baselines.policies.learned import LearnedPolicy, ShippedPolicy

        if source in LEARNED:
            return ShippedPolicy(str(source), SHIPPED)
        return LearnedPolicy.load(source)
    made = source
    if is_factory(source):
        made = _make(source, seed)
    if not (callable(getattr(made, "act", None)) and callable(getattr(made, "reset", None))):
        raise TypeError(f"{made!r} is not a policy: it needs reset() and act(env, observations)")
    return made


def _make(factory: Any, seed: int) -> Any:
    """Pass the seed by name, or where an argument is needed: never in place of `epsilon=0.1`."""
    parameters = signature(factory).parameters
    if "seed" in parameters and parameters["seed"].kind != Parameter.POSITIONAL_ONLY:
        return factory(seed=seed)
    first = next(iter(parameters.values()), None)
    if first is None or (first.default is not Parameter.empty and "seed" not in first.name):
        return factory()
    return factory(seed=seed) if first.kind == Parameter.VAR_KEYWORD else factory(seed)


def locate(source: Any) -> Any:
    """Import a `module:attribute`, and refuse a name or path that leads nowhere."""
    if not isinstance(source, str | os.PathLike):
        return source
    built_in = source in SCRIPTED or source in LEARNED
    if built_in and Path(source, "policy.json").exists():
        raise ValueError(
            f"{source} is both a built-in policy and a trained one in this folder: "
            f"write ./{source} for the trained one, or rename it"
        )
    if built_in or Path(source).exists():
        return source
    if isinstance(source, str) and re.fullmatch(r"[\w.]+:[\w.]+", source):
        try:
            return resolve_name(source)
        except (ImportError, AttributeError, SyntaxError) as error:
            raise ValueError(f"cannot import policy {source!r}: {error}") from error
    raise ValueError(
        f"unknown policy {str(source)!r}; choose from {', '.join([*SCRIPTED, *LEARNED])}, "
        "or give the folder of a trained policy or module:attribute"
    )


def is_factory(source: object) -> bool:
    return isinstance(source, type) or (callable(source) and not hasattr(source, "act"))

"""What later releases must keep: each version's trajectories, and every saved format.

`python tests/test_promises.py` writes the fixtures that are missing. It never replaces one.
"""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import maetad_env
from maetad_baselines import policy
from support import FIXTURES, toy_arrays

VERSION = maetad_env.parallel_env().metadata["name"]
SCENARIOS = list(maetad_env.scenarios.BUILT_IN)
POLICIES = {
    "policy-1-ppo": {"algorithm": "ppo"},
    "policy-1-per-agent": {"algorithm": "dqn", "per_agent": True},
    "policy-1-classifier": {"algorithm": "classifier"},
}


def trajectory(scenario, **settings):
    env = maetad_env.vector_env(1, scenario, max_cycles=3, **settings)
    observations, rewards = [env.reset(seed=0)[0]], []
    for step in range(4):
        actions = (np.arange(env.num_agents)[None] // (step + 1)) % env.single_action_space.n
        seen, paid, *_ = env.step(actions)
        observations.append(seen)
        rewards.append(paid)
    return {"observations": np.array(observations), "rewards": np.array(rewards)}


def saved_trajectory():
    return trajectory(FIXTURES / "scenario-1", agents_per_problem=2, split="test")


def scores(name):
    import torch

    from maetad_baselines.policies.learned import with_agent_index

    stored = load_file(FIXTURES / "scenario-1.safetensors")["observations"]
    rows = torch.tensor(with_agent_index(stored)).flatten(0, -2)
    return {"scores": policy(FIXTURES / name).network(rows).detach().numpy()}


def assert_as_stored(found, name):
    for key, stored in load_file(FIXTURES / f"{name}.safetensors").items():
        np.testing.assert_allclose(found[key], stored, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_change_to_rewards_or_observations_needs_a_new_version(scenario):
    assert_as_stored(trajectory(scenario), f"{VERSION}-{scenario}")


def test_a_scenario_of_format_1_opens_whole():
    scenario = maetad_env.Scenario.load(FIXTURES / "scenario-1")
    assert (scenario.name, scenario.problems) == ("toy", ("0", "1", "2"))
    raw = scenario.units.from_game(scenario.samples)
    np.testing.assert_allclose(raw, toy_arrays(per_class=10)[0], atol=1e-5)
    assert_as_stored(saved_trajectory(), "scenario-1")


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_of_format_1_opens_whole(name):
    assert_as_stored(scores(name), name)
    assert policy(FIXTURES / name).record["training"]["algorithm"] == POLICIES[name]["algorithm"]


if __name__ == "__main__":
    from maetad_baselines.learning.training import train

    def keep(name, make, *arguments):
        if not (path := FIXTURES / f"{name}.safetensors").exists():
            save_file(make(*arguments), path)

    for name in SCENARIOS:
        keep(f"{VERSION}-{name}", trajectory, name)
    if not (toy := FIXTURES / "scenario-1").exists():
        fitted = maetad_env.Scenario.from_arrays(*toy_arrays(per_class=10), name="toy", steps=50)
        fitted.with_rules(shuffle=True, stream=True, defect_rate=0.5).save(toy)
    keep("scenario-1", saved_trajectory)
    for name, settings in POLICIES.items():
        if not (FIXTURES / name).exists():
            small = {"agents_per_problem": 2, "width": 8, "steps": 100, "checkpoints": 2}
            train(scenario=toy, **small, **settings).save(FIXTURES / name)
        keep(name, scores, name)

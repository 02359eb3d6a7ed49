"""A saved item that another program rewrote, checksum and all, works or is refused by name."""

import json
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maetad_env
from maetad_baselines import policy
from maetad_baselines.evaluation.rollout import environments
from maetad_baselines.evaluation.runs import evaluate
from maetad_env import storage
from support import FIXTURES

ODD_VALUES = [None, True, -1, 0, 3, 10**9, 10**30, 0.5, "", "x", [], [1], [[0, 1]], {}, {"a": 1}]
ARRAY_CHANGES = [
    lambda a: a[:1],
    lambda a: a[:0],
    lambda a: a[..., :-1],
    lambda a: a[None],
    lambda a: np.array(a.flat[0]),
    lambda a: a.astype(np.float64),
    lambda a: a.astype(np.int64),
    lambda a: a > 0,
    lambda a: np.full(a.shape, np.nan, np.float32),
    lambda a: 0 * a,
]


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def rewrite(draw, name, kind, folder):
    description, arrays = storage.load_folder(FIXTURES / name, kind, 99)
    version = description.pop("format_version")
    if draw(st.booleans()):
        *path, key = draw(st.sampled_from([*places(description)]))
        parent, changes = reduce(getitem, path, description), ODD_VALUES
    else:
        parent, key = arrays, draw(st.sampled_from(sorted(arrays)))
        changes = [change(arrays[key]) for change in ARRAY_CHANGES]
    if (index := draw(st.integers(0, len(changes)))) == len(changes):
        del parent[key]
    else:
        parent[key] = changes[index]
    storage.save_folder(folder, kind, version, description, arrays)


def loaded(load, folder):
    try:
        return load(folder)
    except ValueError as error:
        assert f"{folder} is damaged" in str(error)


def test_format_3_keeps_its_rules_gaps_and_scores():
    scenario = maetad_env.Scenario.load(FIXTURES / "scenario-3")
    rules = scenario.rules
    assert (rules.lines, rules.aggregators) == (("0", "0"), ("0", "0", "1"))
    assert (rules.capacity, rules.utility) == (2, "team")
    assert 0.8 < scenario.observed.mean() < 1
    stored = json.loads((FIXTURES / "scenario-3" / "scores.json").read_bytes())
    np.testing.assert_allclose(scenario.detectors[0].score(scenario.samples[[-1]])[0], stored, 1e-4)


@pytest.mark.parametrize(
    "name", ["scenario-1", "scenario-3", "photographs-2", "photographs-3", "photographs-4"]
)
@settings(max_examples=200)
@given(data=st.data())
def test_a_rewritten_scenario(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("scenario")
    rewrite(data.draw, name, "scenario", folder)
    scenario = loaded(maetad_env.Scenario.load, folder)
    # The environment refuses a split that lacks a problem.
    if scenario and len({*scenario.labels[scenario.rows("train")]}) == len(scenario.problems):
        env = maetad_env.parallel_env(scenario, agents_per_problem=2, render_mode="ansi")
        env.reset(seed=0)
        observations, rewards, *_ = env.step(dict.fromkeys(env.agents, 0))
        assert np.isfinite([*rewards.values()]).all()
        assert env.observation_space("agent_0").contains(observations["agent_0"])
        assert np.isfinite(scenario.units.to_game(scenario.samples)).all()
        assert env.render()


@pytest.mark.parametrize("name", ["ppo", "per-agent", "classifier"])
@settings(max_examples=150)
@given(data=st.data())
def test_a_rewritten_policy(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("policy")
    rewrite(data.draw, f"policy-1-{name}", "policy", folder)
    if found := loaded(policy, folder):
        games = environments(scenario=FIXTURES / "scenario-1", agents_per_problem=2, max_cycles=1)
        try:
            assert np.isfinite(evaluate(found, games, [0]).episodes["welfare"]).all()
        except ValueError as error:
            assert "does not fit" in str(error)
        assert all(weight.isfinite().all() for weight in found.network.parameters())

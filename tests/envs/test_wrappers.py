"""Wrappers give the result that they give on mpe2."""

import copy
from functools import partial

import numpy as np
import pytest
from pettingzoo.utils import conversions, wrappers

import maetad_env
from support import actions_of, rows

supersuit = pytest.importorskip("supersuit")
simple_spread = pytest.importorskip("mpe2.simple_spread.simple_spread")

STEPS = 6
SUPERSUIT = {
    "agent_indicator_v0": (),
    "black_death_v3": (),
    "clip_reward_v0": (),
    "delay_observations_v0": (2,),
    "dtype_v0": (np.float64,),
    "flatten_v0": (),
    "frame_skip_v0": (2,),
    "frame_stack_v1": (2,),
    "max_observation_v0": (2,),
    "nan_noop_v0": (0,),
    "nan_random_v0": (),
    "nan_zeros_v0": (),
    "normalize_obs_v0": (),
    "pad_action_space_v0": (),
    "pad_observations_v0": (),
    "reshape_v0": lambda space: ((2, space.shape[0] // 2),),
    "sticky_actions_v0": (0.5,),
    "action_lambda_v1": (lambda action, space: action, lambda space: space),
    "observation_lambda_v0": (lambda seen, space: seen, lambda space: space),
    "reward_lambda_v0": (abs,),
}
# Each has an AEC and a parallel class, from PettingZoo 1.28 on. Those for images are left out.
PETTINGZOO = {
    "AgentIndicator{}V1": (),
    "BlackDeath{}V4": (),
    "ClipReward{}V1": (),
    "DelayObservation{}V1": (2,),
    "DtypeObservation{}V1": (np.float64,),
    "FlattenObservation{}V1": (),
    "FrameSkip{}V1": (2,),
    "FrameStackV3": (2,),
    "MaxObservation{}V1": (2,),
    "MultiEpisode{}Env": (2,),
    "NanNoop{}V1": (0,),
    "NanRandom{}V1": (),
    "NanZeros{}V1": (),
    "PadActionSpace{}V1": (),
    "PadObservations{}V1": (),
    "RescaleObservation{}V1": (),
    "ReshapeObservation{}V1": lambda space: ((2, space.shape[0] // 2),),
    "StickyAction{}V1": (0.5,),
    "AssertOutOfBounds{}Wrapper": (),
    "Base{}Wrapper": (),
    "OrderEnforcing{}Wrapper": (),
}


def cases():
    for aec in (False, True):
        yield from ((supersuit, name, given, aec) for name, given in SUPERSUIT.items())
        for pattern, given in PETTINGZOO.items():
            if hasattr(wrappers, name := pattern.format("" if aec else "Parallel")):
                yield wrappers, name, given, aec
    yield conversions, "aec_to_parallel", (), True
    yield conversions, "turn_based_aec_to_parallel", (), True
    yield conversions, "parallel_to_aec", (), False


def episode(env):
    """Yield each (agent, observation) until the episode's end."""
    env.reset(seed=0)
    if hasattr(env, "agent_selection") and hasattr(type(env), "last"):
        for agent in env.agent_iter(500):
            seen, _, terminated, truncated, _ = env.last()
            yield agent, seen
            env.step(None if terminated or truncated else 1)
        return
    for _ in range(500):
        if env.agents:
            yield from env.step(dict.fromkeys(env.agents, 1))[0].items()


def result(wrapper, given, env):
    """How many observations an episode gives and whether all are valid, or the error's type."""
    try:
        env = wrapper(env, *(given(env.observation_space("agent_0")) if callable(given) else given))
        valid = [env.observation_space(agent).contains(seen) for agent, seen in episode(env)]
    except (AssertionError, TypeError, ValueError) as error:
        return type(error)
    return len(valid), all(valid)


@pytest.mark.parametrize(("module", "name", "given", "aec"), [*cases()])
def test_a_wrapper_gives_the_result_that_it_gives_on_mpe2(module, name, given, aec):
    ours = maetad_env.env if aec else maetad_env.parallel_env
    theirs = simple_spread.env if aec else simple_spread.parallel_env
    run = partial(result, getattr(module, name), given)
    found = run(ours(agents_per_problem=1, max_cycles=STEPS))
    assert found == run(theirs(N=3, max_cycles=STEPS))
    assert isinstance(found, tuple) or name.startswith(("normalize", "Rescale", "NanZ", "nan_z"))


def test_the_agent_indicator_is_one():
    seen = supersuit.agent_indicator_v0(maetad_env.parallel_env()).reset(seed=0)[0]
    np.testing.assert_array_equal(rows(seen)[:, -12:], np.eye(12))


@pytest.mark.parametrize("name", ["frame_stack_v1", "agent_indicator_v0", "flatten_v0", "aec"])
def test_supersuits_own_reset_leaves_the_last_steps_infos(name):
    env = (maetad_env.env if name == "aec" else maetad_env.parallel_env)(max_cycles=2)
    wrapper = conversions.aec_to_parallel if name == "aec" else getattr(supersuit, name)
    copies = supersuit.pettingzoo_env_to_vec_env_v1(wrapper(env))
    copies.reset(seed=0)
    for _ in range(6):
        _, rewards, _, _, infos = copies.step(env.game.truth)
        assert [info["matched"] for info in infos] == [1] * 12
        np.testing.assert_allclose([info["anomaly_score"] for info in infos], -rewards)


def test_a_later_start_has_its_own_infos():
    env = maetad_env.parallel_env(max_cycles=1)
    env.reset(seed=0)
    env.step(actions_of(env, env.game.truth))
    infos = env.reset()[1]
    assert [dict(info)["matched"] for info in infos.values()] == list(env.profile == env.game.truth)


@pytest.mark.parametrize("make", [maetad_env.parallel_env, partial(maetad_env.vector_env, 2)])
def test_copies_of_an_unseeded_environment_deal_their_own_episodes(make):
    env = make()
    env.reset()
    twin = copy.deepcopy(env)
    np.testing.assert_array_equal(twin.state(), env.state())
    env.reset(), twin.reset()
    assert not np.array_equal(twin.state(), env.state())

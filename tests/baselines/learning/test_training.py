import csv

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import maetad_env
from maetad_baselines import compare, policy
from maetad_baselines.learning.learner import ReinforcementLearner
from maetad_baselines.learning.sb3 import ActorAndCritic, BatchedBootstrap
from maetad_baselines.learning.training import train
from maetad_baselines.learning.vec_env import MatchingVecEnv
from maetad_baselines.policies.learned import Blueprint
from support import run_json, toy_arrays

QUICK = {"steps": 4000, "checkpoints": 4, "agents_at_once": 192, "batch_size": 256, "max_cycles": 6}
TINY = QUICK | {"steps": 400}


def weights(trained):
    return torch.cat([value.flatten() for value in trained.network.state_dict().values()])


def test_the_vec_env_is_the_vector_env_and_reports_time_limits():
    ours, plain = MatchingVecEnv(2, max_cycles=2), maetad_env.vector_env(2, max_cycles=2)
    ours.seed(4)
    np.testing.assert_array_equal(ours.reset(), plain.reset(seed=4)[0].reshape(24, -1))
    for actions in np.random.default_rng(0).integers(3, size=(2, 24)):
        observations, rewards, dones, infos = ours.step(actions)
        expected = plain.step(actions.reshape(2, 12))
        np.testing.assert_array_equal(observations, expected[0].reshape(24, -1))
        np.testing.assert_array_equal(rewards, expected[1].ravel())
    assert dones.all() and all(info["TimeLimit.truncated"] for info in infos)
    last = [info["terminal_observation"] for info in infos]
    np.testing.assert_array_equal(last, expected[4]["final_obs"].reshape(24, -1))


def test_batched_bootstrapping_equals_stable_baselines_own():
    returns = []
    for callback in (None, BatchedBootstrap()):
        model = PPO("MlpPolicy", MatchingVecEnv(2, max_cycles=3), n_steps=8, seed=0, device="cpu")
        returns.append(model.learn(1, callback).rollout_buffer.returns)
    np.testing.assert_allclose(*returns, atol=1e-5)


def test_mappos_critic_reads_the_state_and_its_actor_does_not():
    env = MatchingVecEnv(1, state=True, agent_index=True)
    network = ActorAndCritic(Blueprint.of(env.env, "scorer", 32), env.env.state_layout)
    seen = torch.tensor(env.reset())
    own = env.env.single_observation_space.shape[0]
    np.testing.assert_array_equal(seen[5, own:-1], env.env.state()[0])
    other_state = torch.cat([seen[:, :own], torch.tensor(env.reset())[:, own:]], -1)
    assert torch.equal(network.forward_actor(seen), network.forward_actor(other_state))
    assert not torch.equal(network.forward_critic(seen), network.forward_critic(other_state))


@pytest.mark.parametrize(
    ("algorithm", "per_agent"),
    [("ppo", False), ("dqn", False), ("mappo", False), ("ppo", True), ("dqn", True)],
)
def test_each_algorithm_learns_within_its_budget(algorithm, per_agent, tmp_path):
    team = {"agents_per_problem": 2}
    trained = train(algorithm, out=tmp_path, per_agent=per_agent, **team, **QUICK)
    assert 0.9 * QUICK["steps"] < trained.curve[-1][0] <= QUICK["steps"]
    result = compare({"saved": tmp_path, "kept": trained}, episodes=20, max_cycles=6, **team)
    assert result.runs["saved"] == result.runs["kept"]
    assert result.estimate("saved").low > 0.3
    if per_agent:
        with pytest.raises(ValueError, match="one network per agent"):
            compare([tmp_path], episodes=2)


def test_the_classifier_learns_two_problems_of_a_users_scenario():
    scenario = maetad_env.Scenario.from_arrays(*toy_arrays(classes=2), steps=30)
    settings = {"scenario": scenario, "agents_per_problem": 2}
    result = compare({"mine": train("classifier", steps=4000, **settings)}, episodes=10, **settings)
    assert result.estimate("mine", "matched").value > 0.95
    with pytest.raises(ValueError, match="maetad train ppo"):
        compare("ppo", **settings)


def test_a_seed_repeats_and_another_differs():
    first, again, other = (weights(train("dqn", seed=seed, **TINY)) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.parametrize("algorithm", ["ppo", "mappo", "dqn"])
def test_an_interrupted_run_resumes(algorithm, tmp_path, monkeypatch):
    learn, calls = ReinforcementLearner.learn, []

    def interrupted_once(*arguments):
        calls.append(learn(*arguments))
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(ReinforcementLearner, "learn", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train(algorithm, out=tmp_path, **TINY)
    with pytest.raises(ValueError, match="seed=0, not 1"):
        train(algorithm, out=tmp_path, seed=1, **TINY)
    resumed = train(algorithm, out=tmp_path, **TINY)
    assert torch.equal(weights(train(algorithm, out=tmp_path, **TINY)), weights(resumed))
    assert len(calls) == 5 and len(resumed.curve) == 5
    # DQN's replay buffer is not saved, so only the others continue exactly.
    if algorithm != "dqn":
        assert torch.equal(weights(resumed), weights(train(algorithm, **TINY)))


def test_the_command_writes_a_policy_and_its_curves(tmp_path, capsys):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    arguments = ["train", "ppo", "--steps", 200, "--checkpoints", 2, "--max-cycles", 3]
    result = run_json(capsys, *arguments, "--out", tmp_path)
    with (tmp_path / "curve.csv").open() as file:
        curve = [(int(row["steps"]), float(row["score"])) for row in csv.DictReader(file)]
    assert curve == policy(tmp_path).curve == list(map(tuple, result["curve"]))
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert board.Scalars("validation/score")[-1].value == pytest.approx(curve[-1][1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_training_on_a_gpu_learns(tmp_path):
    train("ppo", out=tmp_path, device="cuda", **QUICK)
    assert compare({"gpu": tmp_path}, episodes=20).estimate("gpu").low > 0.3

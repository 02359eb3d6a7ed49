import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecMonitor

import maetad_env
from maetad_baselines.learning.vec_env import MatchingVecEnv


@pytest.mark.parametrize("scenario", ["digits", "stream", "congested"])
def test_it_is_the_vector_env_with_its_infos_and_reports_time_limits(scenario):
    settings = {"scenario": scenario, "max_cycles": 2}
    ours, plain = MatchingVecEnv(2, **settings), maetad_env.vector_env(2, **settings)
    rows = ours.num_envs
    ours.seed(4)
    first, told = plain.reset(seed=4)
    np.testing.assert_array_equal(ours.reset(), first.reshape(rows, -1))
    assert [info["matched"] for info in ours.reset_infos] == told["matched"].ravel().tolist()
    for actions in np.random.default_rng(0).integers(3, size=(4, rows)):
        observations, rewards, dones, infos = ours.step(actions)
        seen, paid, _, ended, told = plain.step(actions.reshape(2, -1))
        np.testing.assert_array_equal(observations, seen.reshape(rows, -1))
        np.testing.assert_array_equal(rewards, paid.ravel())
        np.testing.assert_array_equal(dones, ended.ravel())
        for name in ("matched", "anomaly_score", "defective"):
            assert [info[name] for info in infos] == told[name].ravel().tolist()
    assert dones.all() and all(info["TimeLimit.truncated"] for info in infos)
    last = [info["terminal_observation"] for info in infos]
    np.testing.assert_array_equal(last, told["final_obs"].reshape(rows, -1))


def test_a_monitor_records_the_last_steps_infos():
    env = VecMonitor(MatchingVecEnv(2, max_cycles=1), info_keywords=("matched",))
    env.reset()
    infos = env.step(env.venv.env.truth.ravel())[3]
    assert [info["episode"]["matched"] for info in infos] == [1] * 24


def test_what_is_meant_for_some_copies_is_refused_and_changes_nothing():
    env = MatchingVecEnv(2)
    with pytest.raises(ValueError, match="one dict"):
        env.set_options([{"profile": [row % 3] * 12} for row in range(24)])
    with pytest.raises(ValueError, match="max_cycles for indices"):
        env.set_attr("max_cycles", 3, indices=[0])
    with pytest.raises(ValueError, match="reset for indices"):
        env.env_method("reset", indices=1)
    assert env.get_attr("max_cycles", [5]) == [25]
    env.set_attr("max_cycles", 3, indices=range(24))
    env.set_options({"profile": [[1] * 12, [2] * 12]})
    env.reset()
    assert env.env.max_cycles == 3 and env.env.profile.tolist() == [[1] * 12, [2] * 12]

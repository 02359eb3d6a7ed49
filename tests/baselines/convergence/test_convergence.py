import json

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test
from PIL import Image

from example_games import COORDINATION, MATCHING_PENNIES, PRISONERS_COSTS, real_game
from maetad_baselines import Policy
from maetad_baselines.cli import main
from maetad_baselines.convergence import PayoffEnv, check_convergence
from maetad_baselines.experiments import convergence
from maetad_env import analysis


class Scripted(Policy):
    """Both agents play `script[t]` at step t + 1."""

    def __init__(self, script):
        self.script = script

    def reset(self):
        self.steps = iter(self.script)

    def act(self, env, observations):
        return dict.fromkeys(env.possible_agents, next(self.steps))


@pytest.mark.parametrize(
    ("script", "settle_step", "period"),
    [
        ([0] * 4 + [1] * 16, 5, None),
        ([0] * 17 + [1] * 3, 18, None),
        ([0] * 18 + [1] * 2, np.nan, None),
        ([0] * 20, np.nan, None),
        ([1] * 5 + [0, 0, 1] * 5, np.nan, 3),
    ],
)
def test_settling_and_cycles_are_read_off_the_profiles(script, settle_step, period):
    played = check_convergence(Scripted(script), game=PRISONERS_COSTS, runs=1, horizon=20)
    np.testing.assert_array_equal(played.settle_step, [settle_step])
    assert [None if cycle is None else len(cycle) for cycle in played.cycles] == [period]
    assert played.welfare[0, 1:].tolist() == [-2 - 2 * action for action in script]
    assert played.nash_conv[0, 1:].tolist() == [2 - 2 * action for action in script]


def test_algorithm_1_cycles_where_it_should():
    pennies = check_convergence("best-response", game=MATCHING_PENNIES, runs=4, horizon=20)
    assert [len(cycle) for cycle in pennies.cycles] == [4] * 4
    assert pennies.matched is None and "share in a cycle: 1" in str(pennies)
    played = check_convergence("best-response", game=COORDINATION, runs=10, horizon=10)
    np.testing.assert_array_equal(played.settled, np.equal(*played.profiles[:, 0].T))


def test_one_game_is_replayed_under_its_own_rules_from_many_starts(tmp_path):
    game = real_game(utility="marginal", merge="mean")
    played = check_convergence("random", game=game, scenario="lookalike", runs=4, horizon=5)
    assert len(np.unique(played.profiles[:, 0], axis=0)) == 4
    expected = [[analysis.nash_conv(game, step) for step in run] for run in played.profiles]
    np.testing.assert_allclose(played.nash_conv, expected)
    np.testing.assert_allclose(played.welfare, game.welfare(played.profiles), rtol=1e-5)
    np.testing.assert_allclose(played.matched, (played.profiles == game.truth).mean(-1))
    played.plot(tmp_path / "curves.png")
    assert Image.open(tmp_path / "curves.png").width > 1000


@pytest.mark.parametrize("scenario", ["digits", "lookalike"])
def test_sequential_best_response_always_settles_under_marginal(scenario):
    settings = {"scenario": scenario, "utility": "marginal", "split": "val"}
    played = check_convergence("best-response-sequential", runs=15, horizon=50, **settings)
    assert played.settled.all()
    assert np.diff(played.welfare).min() > -1e-5


@pytest.mark.parametrize(("scenario", "n_agents"), [("stream", 12), ("large", 40)])
def test_streams_and_large_games_are_measured(scenario, n_agents):
    played = check_convergence("truth", scenario=scenario, runs=2, horizon=4)
    assert played.profiles.shape == (2, 5, n_agents)
    assert (played.matched[:, 1:] == 1).all()
    assert (played.nash_conv[:, 1:].mean(1) < played.nash_conv[:, 0]).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"horizon": 0}, "horizon"),
        ({"runs": 1.5}, "runs"),
        ({"seed": -1}, "seed"),
        ({"max_cycles": 5}, "horizon"),
        ({"horizon": 10**9}, "limit"),
        ({"scenaro": "digits"}, "scenario"),
        ({"game": COORDINATION, "utility": "team"}, "no settings"),
        ({"game": real_game()}, "another scenario"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        check_convergence("random", **arguments)


def test_a_policy_that_needs_samples_is_told_that_an_array_has_none():
    with pytest.raises(ValueError, match="payoff array"):
        check_convergence("truth", game=COORDINATION)


def test_the_payoff_environment_is_a_pettingzoo_one():
    env = PayoffEnv(PRISONERS_COSTS)
    parallel_api_test(env, 50)
    env.reset(options={"profile": [0, 0]})
    observations, rewards, *_ = env.step({"agent_0": 1, "agent_1": 0})
    assert rewards == {"agent_0": 0, "agent_1": -3}
    assert observations["agent_1"].tolist() == [1, 0, -3, 0, 1, 0, 0.5, 0.5]
    with pytest.raises(ValueError, match="agent_1"):
        env.step({"agent_0": 1})


def test_analyze_reports_on_the_seeded_games(tmp_path, capsys):
    options = ["analyze", "--games=3", "--agents-per-problem=2", "--split=val", "--seed=4"]
    assert main([*options, "--json", f"--plot={tmp_path / 'games.png'}"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["games"][1] == analysis.potential_report(real_game(5, "digits")).facts()
    assert data["summary"]["exact potential game"] == {"defined": 3, "share": 0}
    assert not data["sampled"] and (tmp_path / "games.png").exists()

    assert main([*options, "--sampled", f"--plot={tmp_path / 'sampled.png'}"]) == 0
    text = capsys.readouterr().out
    assert "sampled" in text and "exact" not in text

    assert main(["analyze", "--scenario=large"]) == 2
    assert "--sampled" in capsys.readouterr().err


def test_the_experiment_writes_each_part(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(convergence, "SCENARIOS", ("digits",))
    monkeypatch.setattr(convergence, "SURVEYED", {"small": {"agents_per_problem": 1}})
    parts = ["dynamics", "blend", "conditions", "log_linear", "regret"]
    assert main(["experiment", "convergence", *parts, "--games=1", f"--out={tmp_path}"]) == 0
    assert "regret-matching" in capsys.readouterr().out
    written = {path.name for path in tmp_path.iterdir()}
    assert written == {"blend.png", *(f"{part}-maetad_v0-1-0.json" for part in parts)}
    monkeypatch.delattr(convergence, "dynamics")
    again = ["experiment", "convergence", "dynamics", "--games=1", f"--out={tmp_path}", "--json"]
    assert main(again) == 0
    assert len(json.loads(capsys.readouterr().out)["dynamics"]["rows"]) == 3 * 8

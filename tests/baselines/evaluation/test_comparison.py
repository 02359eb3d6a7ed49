import numpy as np
import pytest
from PIL import Image
from scipy import stats
from sklearn.metrics import roc_auc_score

import maetad_env
from maetad_baselines import compare, policy
from maetad_baselines.cli import main
from maetad_baselines.evaluation import statistics
from maetad_baselines.policies.registry import SHIPPED
from maetad_env.scenarios import find_scenario
from support import python, run_json


def by_hand(name, episodes, **settings):
    """Each episode's infos, from a plain loop."""
    env, player, infos = maetad_env.parallel_env(split="test", **settings), policy(name), []
    for seed in range(episodes):
        observations, _ = env.reset(seed=seed)
        player.reset()
        while env.agents:
            observations, *_, told = env.step(player.act(env, observations))
            infos += told.values()
    return {key: np.array([info[key] for info in infos]) for key in infos[0]}


def test_the_score_is_in_welfare_whatever_agents_are_paid():
    settings = {"scenario": "stream", "utility": "marginal", "max_cycles": 5}
    result = compare("probe", episodes=10, **settings)
    infos = {name: by_hand(name, 10, **settings) for name in result.runs}
    random, truth, probe = (-one["anomaly_score"].sum() for one in infos.values())
    assert result.estimate("probe").value == pytest.approx(
        (probe - random) / (truth - random), 1e-4
    )
    assert result.estimate("random") == statistics.Estimate(0, 0, 0)
    assert result.estimate("truth") == statistics.Estimate(1, 1, 1)
    last = infos["probe"]["matched"].reshape(10, 5, 12)[:, -1]
    assert result.estimate("probe", "matched").value == pytest.approx(last.mean(), 1e-4)
    auroc = roc_auc_score(infos["probe"]["defective"], infos["probe"]["anomaly_score"])
    assert result.detection("probe")["auroc"] == pytest.approx(auroc)


def test_the_built_in_games_are_as_easy_and_as_hard_as_documented():
    digits = compare("best-response-sequential")
    assert digits.estimate("best-response-sequential", "matched").value >= 0.95
    lookalike = compare("best-response", scenario="lookalike")
    assert 0.5 < lookalike.estimate("best-response", "settled").value <= 0.9


def test_standing_still_is_not_settling():
    class Stubborn:
        def reset(self):
            pass

        def act(self, env, observations):
            return dict.fromkeys(env.agents, 0)

    result = compare([Stubborn()], episodes=5, max_cycles=3)
    assert result.estimate("Stubborn", "settled").high == 0
    assert result.estimate("Stubborn", "nash_conv").low > 0


def test_the_interval_agrees_with_scipys_bootstrap():
    values = np.random.default_rng(0).exponential(size=200)
    ours = statistics.mean_with_interval(values)
    theirs = stats.bootstrap([values], np.mean, method="percentile").confidence_interval
    np.testing.assert_allclose(
        [ours.value, ours.low, ours.high], [values.mean(), *theirs], atol=0.02
    )


def test_the_interval_widens_with_the_spread_between_runs():
    results = np.arange(5.0)[:, None] + np.zeros((5, 50))
    bootstrap = statistics.Bootstrap(50)
    means = statistics.interquartile_mean(bootstrap.redraw_runs(bootstrap.means(results), 0))
    estimate = statistics.Estimate.of(means)
    assert estimate.value == 2 and estimate.low < 1 and estimate.high > 3
    assert statistics.interquartile_mean(np.array([-100, 1, 2, 6, 100])) == 3


def test_the_chance_of_beating_is_mann_whitneys_statistic():
    rng = np.random.default_rng(0)
    first, second = rng.integers(4, size=5), rng.integers(4, size=7)
    expected = stats.mannwhitneyu(first, second).statistic / 35
    assert statistics.probability_of_beating(first, second) == pytest.approx(expected)


METHOD = """
class Fixed:
    curve = [(0, 0.0), (10, 0.1)]
    def __init__(self, seed):
        print("training")
        self.choice = seed % 3
    def reset(self): ...
    def act(self, env, observations):
        return dict.fromkeys(env.agents, self.choice)
"""


def test_a_users_method_joins_with_its_seeds_and_curves(tmp_path, monkeypatch, capsys):
    (tmp_path / "my_method.py").write_text(METHOD)
    monkeypatch.chdir(tmp_path)
    pooled = [f"both={SHIPPED / 'digits' / name}" for name in ("ppo", "dqn")]
    result = run_json(
        capsys, "compare", "$m^$=my_method:Fixed", *pooled, "--seeds", 3, "--episodes", 3,
        "--plot", "episode.png", "--plot-learning", "plots/learning.png",
    )  # fmt: skip
    policies = result["policies"]
    assert len(set(policies["$m^$"]["score_per_run"])) == 3
    assert policies["both"]["runs"] == 2
    assert policies["both"]["beats"]["$m^$"]["value"] == 1
    assert result["settings"]["split"] == "test" and "torch" in result["versions"]
    for name in ("episode.png", "plots/learning.png"):
        assert Image.open(name).width > 500


def test_an_error_in_a_users_policy_is_one_line_with_its_place(tmp_path, monkeypatch, capsys):
    lines = ["class Peek:", " def reset(self): ...", " def act(self, env, seen): return env.game"]
    (tmp_path / "faulty.py").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["compare", "faulty:Peek", "--episodes", "2"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "faulty.py, line 3" in line and "informed = True" in line


def test_labels_need_not_be_text_and_one_policy_needs_no_list():
    swept = compare({0.1: "probe"}, episodes=2, max_cycles=2)
    assert swept.estimate(0.1) == compare(policy("probe"), episodes=2, max_cycles=2).estimate(
        "Probe"
    )


def test_published_results_join_only_their_own_episodes():
    result = compare(["probe", "ppo"], published=True)
    assert len(result.runs["ppo"]) == len(result.runs["classifier"]) == 5
    assert result.estimate("ppo").low > max(0.93, result.estimate("probe").high)
    with pytest.raises(ValueError, match="merge='sum', not 'mean'"):
        compare(published=True, merge="mean")
    with pytest.raises(ValueError, match="only for the built-in digits"):
        compare(published=True, scenario=find_scenario("digits").with_rules(shuffle=True))


def test_the_table_lists_every_default_policy(capsys):
    assert main(["compare", "--episodes", "2", "--max-cycles", "2"]) == 0
    table = [line.split("|")[1:3] for line in capsys.readouterr().out.splitlines() if "|" in line]
    informed = {name.strip(): flag.strip() for name, flag in table}
    assert informed["best-response"] == "yes" and informed["ppo"] == informed["probe"] == "no"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare --scenario digit", "choose from digits"),
        ("compare nobody", "unknown policy"),
        ("compare no_such_module:thing", "cannot import"),
        ("compare math:pi", "not a policy"),
        ("compare truth=probe", "reference"),
        ("compare --episodes 0", "episodes"),
        ("compare --utility 2", "utility"),
        ("compare --plot out.txt", "plot format"),
        ("train sac", "invalid choice"),
        ("train mappo --per-agent", "per_agent"),
        ("train ppo --device cuda:99", "not available"),
        ("bench nothing", "unknown part"),
        ("", "required"),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_status(arguments, message, capsys):
    try:
        status = main(arguments.split())
    except SystemExit as stop:
        status = stop.code
    printed = capsys.readouterr()
    assert status == 2 and not printed.out
    assert message in printed.err and printed.err.count("\n") == 1


def test_the_command_line_starts_without_heavy_imports():
    script = (
        "import sys; from maetad_baselines.cli import main\n"
        "try: main(['--help'])\nfinally: print(*sys.modules)"
    )
    heavy = {"torch", "matplotlib", "scipy", "sklearn", "distributed"}
    assert not heavy & set(python("-c", script).split())

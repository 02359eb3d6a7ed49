import torch

from maetad_baselines import policy
from maetad_baselines.evaluation.comparison import Comparison
from maetad_baselines.evaluation.runs import Run
from maetad_baselines.experiments.baselines.scores import gaps
from maetad_baselines.learning.training import train
from support import run_json


def test_a_second_call_trains_only_the_missing_seeds(tmp_path, capsys):
    grid = ["experiment", "baselines", "--scenarios", "shuffled", "--algorithms", "ppo"]
    grid += ["--steps", 64, "--episodes", 3, "--workers", 1, "--out", tmp_path]
    run_json(capsys, *grid, "--seeds", 1)
    (folder,) = tmp_path.glob("jobs/train*")
    local = train("ppo", scenario="shuffled", steps=64)
    torch.testing.assert_close(policy(folder).network.state_dict(), local.network.state_dict())
    second = run_json(capsys, *grid, "--seeds", 2)
    assert second["computed"] == 1
    assert second["scores"]["shuffled"]["policies"]["ppo"]["runs"] == 2
    assert (tmp_path / "learning-curves.png").exists() and (tmp_path / "scores.png").exists()


def test_a_task_gets_its_controls_and_its_gaps(tmp_path, capsys):
    grid = ["experiment", "baselines", "--scenarios", "convention", "--algorithms", "ppo", "dqn"]
    grid += ["--steps", 64, "--episodes", 3, "--seeds", 1, "--workers", 1, "--out", tmp_path]
    found = run_json(capsys, *grid)["scores"]["convention"]["policies"]
    assert {"convention", "best-alone", "best-response-sequential"} <= found.keys()
    assert (tmp_path / "task-scores.png").exists()


def test_the_gaps_leave_out_the_classifier_and_the_references():
    welfare = {"random": 0, "truth": 10, "classifier": -1, "probe": 9, "ppo": 7, "dqn": 4}
    runs = {
        name: [Run(False, {"welfare": [value] * 2}, {}, None, [(0, 0)] * (name in ("ppo", "dqn")))]
        for name, value in welfare.items()
    }
    (row,) = gaps({"twins": Comparison({}, runs)}).rows
    assert list(row.values()) == ["twins", "ppo 0.70", "dqn 0.40", "probe 0.90", "0.30", "0.20"]

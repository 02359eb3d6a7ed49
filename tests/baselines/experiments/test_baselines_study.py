import torch

from maetad_baselines import policy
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

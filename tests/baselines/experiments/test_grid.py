import psutil
import pytest
import torch

from maetad_baselines import policy
from maetad_baselines.cli import main
from maetad_baselines.experiments import baselines, cluster
from maetad_baselines.experiments.cluster import connect, run_jobs
from maetad_baselines.learning.training import train
from support import run_json

distributed = pytest.importorskip("distributed")


def test_two_workers_run_the_grid_and_a_killed_one_loses_nothing(tmp_path, capsys, monkeypatch):
    grid = ["experiment", "baselines", "--scenarios", "shuffled", "--algorithms", "ppo"]
    grid += ["--steps", 64, "--episodes", 3, "--out", tmp_path]
    with connect(workers=2) as client:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [one for process in family for one in process.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
        victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))

        def kill_after_first_result(*arguments):
            results = run_jobs(*arguments)
            yield next(results)
            victim.kill()
            yield from results

        grid += ["--scheduler", client.scheduler.address]
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "run_jobs", kill_after_first_result)
            first = run_json(capsys, *grid, "--seeds", 2)
        assert first["computed"] == len(baselines.CONTROLS) + 2
        second = run_json(capsys, *grid, "--seeds", 3)
        assert second["computed"] == 1

        results = run_jobs(client, lambda number: 1 / number, {"zero": 0, "two": 2})
        assert next(results) == ("two", 0.5)
        with pytest.raises(ZeroDivisionError):
            next(results)

    # Nothing is missing, so the scheduler, now gone, is not needed.
    assert run_json(capsys, *grid, "--seeds", 3)["scenarios"] == second["scenarios"]
    scores = [one["scenarios"]["shuffled"]["policies"]["ppo"] for one in (first, second)]
    assert scores[0]["score_per_run"] == scores[1]["score_per_run"][:2]
    (remote,) = tmp_path.glob("runs/shuffled-ppo-1-*")
    local = train("ppo", scenario="shuffled", seed=1, steps=64)
    torch.testing.assert_close(policy(remote).network.state_dict(), local.network.state_dict())
    result = remote / "result.json"
    result.write_text(result.read_text().replace("shuffled", "digits"))
    assert main([*map(str, grid), "--seeds", "3"]) == 2
    assert "was changed after it was written" in capsys.readouterr().err
    assert (tmp_path / "learning-curves.png").exists() and (tmp_path / "scores.png").exists()

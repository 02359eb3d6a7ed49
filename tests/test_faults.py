"""Killed processes and failing writes lose no finished result, and a second call resumes."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from maetad_baselines import policy
from maetad_baselines.cli import main
from maetad_baselines.learning.training import train
from support import python

SETTINGS = {"steps": 600, "checkpoints": 6, "max_cycles": 2, "width": 16}
COMMAND = ["train", "ppo", *(f"--{k.replace('_', '-')}={v}" for k, v in SETTINGS.items())]


@pytest.fixture(scope="module")
def uninterrupted():
    return train("ppo", **SETTINGS).network.state_dict()


def test_training_that_is_killed_resumes_to_the_same_weights(tmp_path, uninterrupted):
    command = [sys.executable, "-m", "maetad_baselines.cli", *COMMAND, "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "curve.csv").exists():
            time.sleep(0.01)
        time.sleep(np.random.default_rng(0).uniform(0, 0.1))
        process.kill()
    assert main([*COMMAND, "--out", str(tmp_path)]) == 0
    torch.testing.assert_close(policy(tmp_path).network.state_dict(), uninterrupted)


# A checkpoint takes three writes, and the finished policy two.
@pytest.mark.parametrize("failing_write", [0, 3, 4, 5, 18, 19])
def test_training_resumes_after_any_write_fails(
    tmp_path, monkeypatch, capsys, uninterrupted, failing_write
):
    writes = iter(range(100))

    def full_disk(descriptor):
        if next(writes) == failing_write:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert main([*COMMAND, "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("No space left on device")
    assert main([*COMMAND, "--out", str(tmp_path)]) == 0
    torch.testing.assert_close(policy(tmp_path).network.state_dict(), uninterrupted)
    assert not [*tmp_path.glob(".*"), *tmp_path.glob("checkpoint*")]


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
def test_stated_limits_refuse_under_a_memory_cap():
    script = """
import resource, numpy as np, maetad_env, maetad_baselines
from maetad_env import analysis
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
env = maetad_env.parallel_env("large")
env.reset()
for call in (
    lambda: maetad_env.vector_env(10**9),
    lambda: analysis.payoffs(env.game),
    lambda: analysis.pure_equilibria(env.game),
    lambda: analysis.potential_report(env.game),
    lambda: maetad_baselines.compare("probe", episodes=10**9),
    lambda: maetad_baselines.check_convergence("probe", horizon=10**9),
    lambda: maetad_env.fit_by_game(np.ones((20, 2000, 2, 1)), np.ones((20, 2000, 2)), 2),
):
    try:
        call()
    except ValueError:
        print("refused")
"""
    assert python("-c", script).split() == ["refused"] * 7

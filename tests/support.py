"""Helpers that several test files share."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import maetad_env
from maetad_baselines.cli import main

ROOT = Path(__file__).parents[1]
FIXTURES = Path(__file__).parent / "fixtures"


def started(seed=0, **settings):
    env = maetad_env.parallel_env(**settings)
    env.reset(seed=seed)
    return env


def actions_of(env, profile):
    return dict(zip(env.possible_agents, profile, strict=True))


def rows(by_agent):
    return np.array(list(by_agent.values()))


def toy_arrays(classes=3, per_class=40, positions=6, features=2, seed=0):
    """Each class has its own pattern, and positions of one sample share a level."""
    rng = np.random.default_rng(seed)
    labels = np.arange(classes).repeat(per_class)
    patterns = rng.normal(size=(classes, positions, features))
    level = 0.3 * rng.normal(size=(len(labels), 1, 1))
    noise = 0.03 * rng.normal(size=(len(labels), positions, features))
    return patterns[labels] + level + noise, labels


def run_json(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def python(*arguments, cwd=None):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )
    assert done.returncode == 0, done.stderr
    return done.stdout

import numpy as np
import pytest

from maetad_env import analysis
from support import run_json, started


def test_the_study_draws_what_learning_one_game_gives(capsys, tmp_path):
    options = "--games", 1, "--iterations", 3, "--out", tmp_path
    found = run_json(capsys, "experiment", "nash-gap", "rules", "closing", *options)
    markov = analysis.markov_game(started(scenario="congested", utility="own", split="test"))
    curves = analysis.learn(markov, "hedge", 3)
    np.testing.assert_allclose(
        found["rules"]["congested, own, hedge"]["quartiles"][1], curves.nash_gap
    )
    curves = analysis.learn(markov, iterations=3)
    ratio = found["closing"]["rows"][0]["median last cost over first"]
    assert ratio == pytest.approx(curves.welfare[-1] / curves.welfare[0])
    assert (tmp_path / "nash-gap.png").exists()

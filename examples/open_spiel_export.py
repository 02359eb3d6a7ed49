"""Export a game in Gambit's .nfg format, open it in OpenSpiel, and compare NashConv.

It needs OpenSpiel: pip install open_spiel
"""

import tempfile
from pathlib import Path

import numpy as np
import pyspiel
from open_spiel.python.algorithms import exploitability
from open_spiel.python.policy import UniformRandomPolicy

import maetad_env
from maetad_env import analysis

env = maetad_env.parallel_env(agents_per_problem=2)
env.reset(seed=0)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "digits.nfg")
    analysis.write_nfg(env.game, path)
    game = pyspiel.convert_to_turn_based(pyspiel.load_nfg_game(path.read_text()))

theirs = exploitability.nash_conv(game, UniformRandomPolicy(game))
ours = analysis.nash_conv(env.game, np.full((6, 3), 1 / 3))
print(f"NashConv of uniform play: {theirs:.6f} in OpenSpiel, {ours:.6f} here")

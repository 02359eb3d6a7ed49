"""Gambit's .nfg format, in its payoff version."""

import numpy as np

from maetad_env import storage
from maetad_env.analysis.normal_form import NormalForm
from maetad_env.analysis.payoff_game import GameLike


def write_nfg(game: GameLike, path: storage.PathLike) -> None:
    """Write every payoff, without rounding. Strategy k + 1 in the file is aggregator k."""
    payoffs = NormalForm.of(game).payoffs
    players = " ".join(f'"agent_{agent}"' for agent in range(len(payoffs)))
    strategies = " ".join(map(str, payoffs.shape[1:]))
    with storage.atomic_path(path) as scratch, scratch.open("w", encoding="ascii") as file:
        file.write(f'NFG 1 R "maetad_env" {{ {players} }} {{ {strategies} }}\n\n')
        # The format lists one profile after another, with the first player changing fastest.
        for row in payoffs.T.reshape(-1, len(payoffs)):
            file.write(" ".join(map(_decimal, row.tolist())) + "\n")


def _decimal(value: float) -> str:
    """The format has decimals and fractions, but no exponents."""
    if value.is_integer():
        return str(int(value))
    text = repr(value)
    return np.format_float_positional(value, trim="0") if "e" in text else text

"""The data-matching game: who holds what, and what each agent is paid."""

from maetad_env.game.batch import GameBatch
from maetad_env.game.game import Game
from maetad_env.game.reward import RewardFunction
from maetad_env.game.utility import Utility

__all__ = ["Game", "GameBatch", "RewardFunction", "Utility"]

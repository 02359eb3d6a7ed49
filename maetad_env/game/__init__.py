"""The data-matching game: who holds what, and what each agent is paid."""

from maetad_env.game.deal import Deal
from maetad_env.game.game import Game
from maetad_env.game.referee import Referee
from maetad_env.game.utility import TOLERANCE, Utility, pay

__all__ = ["TOLERANCE", "Deal", "Game", "Referee", "Utility", "pay"]

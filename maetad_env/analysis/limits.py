"""The sizes past which exact answers are refused, before anything is computed."""

from maetad_env.analysis.payoff_game import AnyGame

MAX_TABLE_ENTRIES = 2**25
"""N x M x 2^N, for whatever reads the table of groups."""
MAX_PROFILES = 2**26
"""M^N, for the search for equilibria."""
MAX_MOVES = 2**26
"""N x M^(N+1), for whatever holds every payoff."""
MAX_EQUILIBRIA = 2**22
MAX_MARKOV_NUMBERS = 2**26
"""For the largest array that a Markov game is averaged over."""


class TooLargeError(ValueError):
    """The game is too large for an exact answer."""


def check_table(game: AnyGame, alternative: str = "sampled_report") -> None:
    entries = game.n_agents * game.n_aggregators * 2**game.n_agents
    _check(game, entries, MAX_TABLE_ENTRIES, "table entries (N x M x 2^N)", alternative)


def check_profiles(game: AnyGame) -> None:
    profiles = game.n_aggregators**game.n_agents
    _check(game, profiles, MAX_PROFILES, "profiles (M^N)", "sampled_report")


def check_moves(game: AnyGame) -> None:
    moves = game.n_agents * game.n_aggregators ** (game.n_agents + 1)
    _check(game, moves, MAX_MOVES, "moves (N x M^(N+1))", "sampled_report")


def check_equilibria(count: int) -> None:
    if count > MAX_EQUILIBRIA:
        raise TooLargeError(
            f"the game passes the limit of {MAX_EQUILIBRIA:,} equilibria: "
            "lower epsilon, or use analysis.sampled_report"
        )


def check_markov(policy_shape: tuple[int, int, int], size: int, formula: str) -> None:
    if size > MAX_MARKOV_NUMBERS:
        raise TooLargeError(
            "{:,} states, {} agents and {} actions".format(*policy_shape)
            + f" pass the limit of {MAX_MARKOV_NUMBERS:,} numbers ({formula}) for an exact answer: "
            "sample episodes with maetad_baselines.convergence.check_convergence, "
            "or one state's game with analysis.sampled_report"
        )


def _check(game: AnyGame, size: int, limit: int, unit: str, alternative: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"{game.n_agents} agents and {game.n_aggregators} aggregators pass the limit of "
            f"{limit:,} {unit} for an exact answer: use analysis.{alternative}"
        )

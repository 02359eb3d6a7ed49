"""Eq. (2), `u_i = -||E_i f(X) - D_i||^2`, for batches of games.

Agent i's *packet* is the vector `[E_i^T D_i, its 0/1 positions, ||D_i||^2]`. Packets add: the sum
over an aggregator's agents holds its input X and the count of readings at each position. Expanding
the square, Eq. (2) is the inner product of a packet with the *tariff* of the reconstruction r,
`[2 r, -||r_l||^2 for each position l, -1]`. So one product gives an agent's utility from its
packet, or a group's welfare from their sum. Both are float64, because the terms nearly cancel.

Aggregators here are numbered as the detectors are.
"""

import math

import numpy as np

from maetad_env import checks
from maetad_env.arrays import Array, at_least_, cast, dot, namespace, to_device
from maetad_env.detector import DetectorBank
from maetad_env.game.utility import Utility, check_utility, marginal_share, pay

MERGES = ("sum", "mean")

# Bounds the float64 packets and tariffs that are held at once.
_CHUNK_NUMBERS = 2**18


def pack(data: Array, positions: Array) -> Array:
    """Turn [..., L, d] data and [..., L] positions into [..., F] packets."""
    flat = cast(data.reshape(*positions.shape[:-1], -1), "float64")
    return namespace(data).concatenate([flat, positions, dot(flat, flat)[..., None]], -1)


def position_errors(reconstructions: Array, data: Array, positions: Array) -> Array:
    """[..., L]: the terms that Eq. (2) sums, for showing where an agent's error lies."""
    return ((reconstructions - data) ** 2).sum(-1) * positions


class Referee:
    """Pays agents, given their packets and connections."""

    def __init__(
        self, bank: DetectorBank, utility: Utility, merge: str, device: str | None = None
    ) -> None:
        self.utility = check_utility(utility)
        self.merge: str = checks.choice("merge", merge, MERGES)
        self.bank = bank if device is None else bank.to(device)
        self._one_hot = to_device(np.eye(len(bank)), device)
        self._needs_marginal = marginal_share(self.utility) > 0
        self._sample_size = math.prod(bank.sample_shape)
        lengths = self._sample_size, bank.sample_shape[0] + 1
        self._coefficients = to_device(np.repeat([2.0, -1.0], lengths), device)

    def outcome(self, packets: Array, profile: Array) -> tuple[Array, Array]:
        """Return what agents are paid and their own Eq. (2), each [B, N].

        `profile` is [B, N], and `packets` is [B, N, F], or [N, F] for one game.
        """
        xp = namespace(packets)
        pooled = self.pool(packets, profile)
        tariffs = self._tariffs(self.bank, pooled)
        chosen = profile, xp.arange(len(profile), device=profile.device)[:, None]
        own = dot(tariffs[chosen], packets)
        marginal = team = None
        if self._needs_marginal:
            welfare = dot(tariffs, pooled)[chosen]
            marginal = welfare - self._welfare_at(profile, pooled[chosen] - packets)
        elif self.utility == "team":
            team = xp.zeros_like(own) + own.mean(-1)[:, None]
        return pay(self.utility, own, marginal, team), own

    def deviations(self, packets: np.ndarray, profile: np.ndarray) -> np.ndarray:
        """[N, M]: what each agent of one game is paid if it alone moves to each aggregator."""
        members = self._one_hot[profile].T
        pooled = (members @ packets)[:, None]
        needs_welfare = self._needs_marginal or self.utility == "team"
        own, marginal = np.empty_like(members), np.zeros_like(members)
        welfare = 0.0
        for rows in chunks(len(members), packets.size):
            bank = self.bank if rows.stop - rows.start >= len(members) else self.bank.take(rows)
            inside = members[rows]
            if not needs_welfare:
                joined = pooled[rows] + (1 - inside[..., None]) * packets
                own[rows] = dot(self._tariffs(bank, joined), packets)
                continue
            # Pass i at an aggregator has agent i join or leave it; the last pass changes nothing.
            sign = 1 - 2 * inside
            groups = np.concatenate([pooled[rows] + sign[..., None] * packets, pooled[rows]], 1)
            tariffs = self._tariffs(bank, groups)
            staying, joining = dot(tariffs[:, -1:], packets), dot(tariffs[:, :-1], packets)
            own[rows] = np.where(inside, staying, joining)
            group_welfare = dot(tariffs, groups)
            marginal[rows] = sign * (group_welfare[:, :-1] - group_welfare[:, -1:])
            welfare += group_welfare[:, -1].sum()
        team = None
        if self.utility == "team":
            team = (welfare + marginal - (marginal * members).sum(0)) / len(profile)
        return pay(self.utility, own, marginal, team).T

    def group_utilities(self, packets: np.ndarray, members: np.ndarray) -> np.ndarray:
        """[P, M, N]: Eq. (2) if exactly the agents `members[p]` are at each aggregator."""
        pooled = members @ packets
        tariffs = self._tariffs(self.bank, np.broadcast_to(pooled, (len(self.bank), *pooled.shape)))
        return (dot(tariffs[:, :, None], packets) * members).swapaxes(0, 1)

    def pool(self, packets: Array, profile: Array) -> Array:
        """[M, B, F]: the sum of the packets that each aggregator is sent."""
        return (self._one_hot[profile].mT @ packets).swapaxes(0, 1)

    def inputs(self, pooled: Array) -> tuple[Array, Array]:
        """The merged input [M, P, L, d] and the 0/1 observed positions [M, P, L, 1]."""
        shape = (*pooled.shape[:2], self.bank.sample_shape[0], -1)
        x = cast(pooled[..., : self._sample_size], "float32").reshape(shape)
        counts = pooled[..., self._sample_size : -1, None]
        if self.merge == "mean":
            x /= at_least_(cast(counts, "float32"), 1)
        return x, cast(counts > 0, "float32")

    def _tariffs(self, bank: DetectorBank, pooled: Array) -> Array:
        """Run the detectors on [M, P, F] pooled packets."""
        reconstruction = cast(bank(*self.inputs(pooled)), "float64")
        tariffs = namespace(pooled).empty_like(pooled)
        tariffs[..., : self._sample_size] = reconstruction.reshape(*pooled.shape[:2], -1)
        tariffs[..., self._sample_size : -1] = dot(reconstruction, reconstruction)
        tariffs[..., -1] = 1
        tariffs *= self._coefficients
        return tariffs

    def _welfare_at(self, aggregators: Array, pooled: Array) -> Array:
        """The welfare of each [..., F] pooled packet, at an aggregator of its own."""
        detectors = aggregators.reshape(-1)
        groups = pooled.reshape(len(detectors), 1, -1)
        welfare = namespace(pooled).empty_like(groups[..., 0])
        for start in range(0, len(groups), self.bank.chunk_size):
            rows = slice(start, start + self.bank.chunk_size)
            tariffs = self._tariffs(self.bank.take(detectors[rows]), groups[rows])
            welfare[rows] = dot(tariffs, groups[rows])
        return welfare.reshape(aggregators.shape)


def chunks(count: int, numbers_each: int) -> list[slice]:
    """Split `count` items into slices that each hold a bounded amount of numbers."""
    size = max(1, _CHUNK_NUMBERS // numbers_each)
    return [slice(start, start + size) for start in range(0, count, size)]

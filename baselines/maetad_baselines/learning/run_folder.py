"""The folder that a training run writes: its checkpoint, its curves and, at the end, its policy."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from maetad_baselines.policies.learned import LearnedPolicy
from maetad_env import storage

_CHECKPOINT_VERSION = 1


class RunFolder:
    def __init__(self, path: storage.PathLike, identity: dict[str, Any]) -> None:
        """`identity` is what must be equal for one run to continue another."""
        self.path = Path(path)
        self._identity = identity
        storage.check_writable(self.path)

    def finished(self) -> LearnedPolicy | None:
        if not (self.path / "policy.json").exists():
            return None
        policy = LearnedPolicy.load(self.path)
        self._require_same_run(policy.record)
        return policy

    def checkpoint(self) -> tuple[list[list[float]], dict[str, np.ndarray]] | None:
        """The curve so far, and the learner's state."""
        if not (self.path / "checkpoint.json").exists():
            return None
        record, state = storage.load_folder(self.path, "checkpoint", _CHECKPOINT_VERSION)
        self._require_same_run(record)
        return record["curve"], state

    def save_checkpoint(self, record: dict[str, Any], state: dict[str, np.ndarray]) -> None:
        storage.save_folder(self.path, "checkpoint", _CHECKPOINT_VERSION, record, state)
        lines = ["steps,score", *(f"{steps},{score}" for steps, score in record["curve"]), ""]
        storage.write_bytes(self.path / "curve.csv", "\n".join(lines).encode())
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            steps, score = record["curve"][-1]
            with SummaryWriter(str(self.path / "tensorboard")) as board:
                board.add_scalar("validation/score", score, steps)

    def finish(self, policy: LearnedPolicy) -> None:
        policy.save(self.path)
        storage.remove_saved(self.path, "checkpoint")

    def _require_same_run(self, record: dict[str, Any]) -> None:
        for group, wanted in self._identity.items():
            for name, value in wanted.items():
                if (found := record.get(group, {}).get(name)) != value:
                    raise ValueError(
                        f"{self.path} holds a run with {name}={found!r}, not {value!r}: "
                        "choose another folder, or delete that one"
                    )

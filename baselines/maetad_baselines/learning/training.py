"""Training a baseline, with checkpoints to resume from."""

from dataclasses import fields
from typing import Any

import numpy as np

from maetad_baselines import provenance
from maetad_baselines.learning.classifier import fit_classifier
from maetad_baselines.learning.learner import ReinforcementLearner
from maetad_baselines.learning.run_folder import RunFolder
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.learning.validation import Validation
from maetad_baselines.policies.learned import Blueprint, LearnedPolicy
from maetad_baselines.policies.networks import one_thread
from maetad_baselines.progress import track
from maetad_env import EnvSettings, checks, storage
from maetad_env.arrays import check_device


@one_thread()
def train(
    algorithm: str = "ppo",
    *,
    out: storage.PathLike | None = None,
    device: str = "cpu",
    progress: bool = False,
    **options: Any,
) -> LearnedPolicy:
    """Train on the `train` split. Keywords are `TrainSettings` and the environment's settings.

    With `out`, the run is written to that folder, and a second call continues it.
    """
    learning = [field.name for field in fields(TrainSettings)]
    playing = [f.name for f in fields(EnvSettings) if f.name not in ("split", "render_mode")]
    checks.known_keywords(options, learning + playing)
    env_settings = {name: value for name, value in options.items() if name in playing}
    device = check_device(device)
    validation = Validation(**env_settings)
    env = validation.env
    given = {name: value for name, value in options.items() if name in learning}
    settings = TrainSettings.for_scenario(env.scenario.name, algorithm=algorithm, **given)
    env_settings["scenario"] = env.scenario
    described = provenance.describe(env.settings) | {
        "split": "train",
        "scenario": env.scenario.name,
    }
    identity = {
        "training": settings.to_json(),
        "environment": described | {"fingerprint": provenance.fingerprint(env.scenario)},
    }
    folder = None if out is None else RunFolder(out, identity)
    if folder and (finished := folder.finished()):
        return finished

    record: dict[str, Any] = {**identity, "versions": provenance.versions(), "curve": []}
    if algorithm == "classifier":
        blueprint = Blueprint.of(env, "classifier", settings.width)
        policy = LearnedPolicy(blueprint, fit_classifier(settings, blueprint, env_settings), record)
    else:
        network = "scorer-per-agent" if settings.per_agent else "scorer"
        blueprint = Blueprint.of(env, network, settings.width)
        learner = ReinforcementLearner(
            settings, blueprint, env_settings, validation.typical_error, device
        )
        policy = LearnedPolicy(blueprint, learner.network, record)
        _learn(learner, policy, settings, validation, folder, progress)
    record["validation_score"] = validation.score(policy.choose)
    if folder:
        folder.finish(policy)
    return policy


def _learn(
    learner: ReinforcementLearner,
    policy: LearnedPolicy,
    settings: TrainSettings,
    validation: Validation,
    folder: RunFolder | None,
    progress: bool,
) -> None:
    rollouts = settings.steps // learner.steps_per_rollout
    if not rollouts:
        raise ValueError(f"steps must cover one training episode of {settings.episode_steps} steps")
    stretches = min(settings.checkpoints, rollouts)
    ends = np.linspace(0, rollouts, stretches + 1).astype(int).tolist()
    curve = policy.record["curve"]
    if folder and (checkpoint := folder.checkpoint()):
        curve += checkpoint[0]
        learner.restore(checkpoint[1])
    else:
        curve.append([0, validation.score(policy.choose)])
    left = range(len(curve) - 1, stretches)
    for stretch in track(left, f"training {settings.algorithm}", len(left), progress):
        seed = np.random.SeedSequence([settings.seed, stretch]).generate_state(1).item()
        learner.learn(ends[stretch + 1] - ends[stretch], 1 - stretch / stretches, seed)
        steps = ends[stretch + 1] * learner.steps_per_rollout
        curve.append([steps, validation.score(policy.choose)])
        if folder:
            folder.save_checkpoint(policy.record, learner.state())

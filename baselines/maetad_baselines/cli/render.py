from pathlib import Path

import maetad_env
from maetad_baselines import provenance
from maetad_baselines.cli.options import DEFAULT_ENV, EnvOptions
from maetad_baselines.evaluation.episodes import Player
from maetad_baselines.experiments.report import Report, Table
from maetad_baselines.policies import registry


def render(
    policy: str = "best-response",
    /,
    *,
    out: Path = Path("episode.gif"),
    seed: int = 0,
    fps: float = 1.0,
    env: EnvOptions = DEFAULT_ENV,
) -> Report:
    """Write one episode as a GIF.

    Args:
        policy: A name, a trained policy's folder or `module:attribute`.
        out: The file to write.
        seed: The episode's seed.
        fps: Steps a second.
    """
    from maetad_env.envs.rendering import Animation

    played = maetad_env.parallel_env(
        render_mode="rgb_array", **{"split": env.split} | env.keywords()
    )
    animation = Animation(played, out, fps)
    episode = Player(registry.policy(policy, seed), played).play(seed, None, animation.capture)
    row = {
        "file": str(out),
        "frames": animation.save(),
        "matched": float(episode.infos["matched"][-1].mean()),
        "welfare": float(episode.welfare[-1]),
    }
    settings = {**provenance.describe(played.settings), "policy": policy, "seed": seed}
    return Report({"settings": settings, "versions": provenance.versions(), **row}, [Table([row])])

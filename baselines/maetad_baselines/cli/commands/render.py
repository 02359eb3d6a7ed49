"""Write one episode as a GIF."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import maetad_env
from maetad_baselines import provenance
from maetad_baselines.cli.parsing import add_env_arguments, env_settings
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.evaluation.episodes import Player
from maetad_baselines.policies import registry


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "policy",
        nargs="?",
        default="best-response",
        metavar="POLICY",
        help="a name, a trained policy's folder or module:attribute (default: %(default)s)",
    )
    parser.add_argument(
        "--out", type=Path, default="episode.gif", metavar="FILE", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, help="the episode's seed")
    parser.add_argument("--fps", type=float, default=1.0, help="steps a second (default: 1)")
    add_env_arguments(parser)


def run(args: Namespace) -> Report:
    from maetad_env.envs.rendering import Animation

    env = maetad_env.parallel_env(render_mode="rgb_array", **env_settings(args))
    animation = Animation(env, args.out, args.fps)
    episode = Player(registry.policy(args.policy, args.seed), env).play(
        args.seed, None, animation.capture
    )
    frames = animation.save()
    matched, welfare = float(episode.infos["matched"][-1].mean()), float(episode.welfare[-1])
    data = {
        "settings": {**provenance.describe(env.settings), "policy": args.policy, "seed": args.seed},
        "versions": provenance.versions(),
        "file": str(args.out),
        "frames": frames,
        "matched": matched,
        "welfare": welfare,
    }
    row = [args.out, frames, f"{matched:.0%}", f"{welfare:.2f}"]
    return Report(data, [Table(["file", "frames", "matched at the end", "welfare"], [row])])

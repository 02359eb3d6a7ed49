"""Train a baseline. A second call with the same settings resumes it."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from maetad_baselines.cli.parsing import add_env_arguments, env_settings
from maetad_baselines.cli.report import Report, Table
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.policies.registry import LEARNED

_TUNABLE = [field for field in fields(TrainSettings) if field.type in (int, float)]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("algorithm", choices=LEARNED)
    parser.add_argument("--out", type=Path, help="default: runs/SCENARIO-ALGORITHM-SEED")
    parser.add_argument("--device", default="cpu", help="where the networks learn: cpu or cuda")
    parser.add_argument("--per-agent", action="store_true", help="one network for each agent")
    group = parser.add_argument_group("learning (see docs/baselines.md)")
    for field in _TUNABLE:
        flag = f"--{field.name.replace('_', '-')}"
        default = "set by the scenario" if field.name == "steps" else field.default
        group.add_argument(
            flag, type=type(field.default), default=SUPPRESS, help=f"default: {default}"
        )
    add_env_arguments(parser, split=None)


def run(args: Namespace) -> Report:
    from maetad_baselines.learning.training import train

    seed = getattr(args, "seed", TrainSettings.seed)
    out = args.out or Path("runs", f"{Path(args.scenario).name}-{args.algorithm}-{seed}")
    policy = train(
        args.algorithm,
        out=out,
        device=args.device,
        progress=True,
        per_agent=args.per_agent,
        **{field.name: getattr(args, field.name) for field in _TUNABLE if field.name in args},
        **env_settings(args),
    )
    parts: list[Table | str] = []
    if policy.curve:
        rows = [(f"{steps:,}", f"{score:.3f}") for steps, score in policy.curve]
        parts.append(Table(["environment steps", "validation score"], rows))
    parts.append(
        f"Saved in {out}, with a validation score of {policy.record['validation_score']:.3f}.\n"
        "Give that folder to 'maetad compare' for its test score."
    )
    return Report({"out": str(out), **policy.record}, parts)

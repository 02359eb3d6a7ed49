"""Options that the commands for photographs share."""

from argparse import ArgumentParser

from maetad_env.images.settings import DEFAULT_CACHE, ImageSettings


def add_image_arguments(parser: ArgumentParser) -> None:
    defaults = ImageSettings()
    parser.add_argument(
        "--backbone",
        default=defaults.backbone,
        help="a DINOv2 model's hub name or folder (default: %(default)s)",
    )
    parser.add_argument(
        "--detail-backbone",
        type=lambda name: None if name == "none" else name,
        default=defaults.detail_backbone,
        help="a ResNet-18 or -34 in timm's format, or none (default: %(default)s)",
    )
    parser.add_argument(
        "--resolution",
        type=int,
        default=defaults.resolution,
        help="pixels a side: a multiple of 56, up to 448 (default: %(default)s)",
    )
    parser.add_argument(
        "--cache",
        default=DEFAULT_CACHE,
        metavar="DIR",
        help="keeps finished work for the next run; safe to delete (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0)
    add_device_argument(parser)


def add_device_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")


def hide_loading_bars() -> None:
    """transformers draws one for a model that loads in an instant."""
    from maetad_env import checks

    checks.installed("transformers", "images")
    from transformers.utils import logging

    logging.disable_progress_bar()

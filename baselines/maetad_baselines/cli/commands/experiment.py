"""Rebuild a published table and its plots."""

from argparse import ArgumentParser

from maetad_baselines.cli import experiments
from maetad_baselines.cli.parsing import add_subcommands


def add_arguments(parser: ArgumentParser) -> None:
    add_subcommands(parser, experiments)

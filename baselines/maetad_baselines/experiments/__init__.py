"""Grids of runs behind the published tables."""

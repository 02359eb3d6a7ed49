"""Policies, training, evaluation and the command line for maetad_env."""

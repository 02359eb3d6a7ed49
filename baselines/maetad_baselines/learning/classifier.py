"""The control: a supervised classifier of the agent's own piece, which never interacts."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from torch import nn

import maetad_env
from maetad_baselines.learning.settings import TrainSettings
from maetad_baselines.policies.learned import Architecture
from maetad_baselines.policies.networks import PieceReader

_EPOCHS = 15
_MOST_PIECES = 100_000


def fit_classifier(
    settings: TrainSettings, architecture: Architecture, env_settings: dict[str, Any]
) -> PieceReader:
    """Fit on freshly dealt pieces, each labelled with its true aggregator."""
    reader: PieceReader = architecture.build()
    copies = max(1, settings.agents_at_once // architecture.n_agents)
    env = maetad_env.vector_env(copies, **{**env_settings, "split": "train"})
    deals = min(settings.steps // settings.episode_steps, _MOST_PIECES // architecture.n_agents)
    pieces, labels = [], []
    for batch in range(max(1, deals // copies)):
        observations, _ = env.reset(seed=None if batch else settings.seed)
        pieces.append(reader.piece(torch.from_numpy(observations).flatten(0, 1)).numpy())
        labels.append(env.truth.ravel())
    layers = [layer for layer in reader.layers if isinstance(layer, nn.Linear)]
    model = MLPClassifier(
        [layer.out_features for layer in layers[:-1]],
        alpha=0.01,
        max_iter=_EPOCHS,
        random_state=settings.seed,
    )
    with warnings.catch_warnings():
        # The number of epochs is a budget, not a failure to converge.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(np.concatenate(pieces), np.concatenate(labels))
    weights, biases = model.coefs_, model.intercepts_
    if len(model.classes_) == 2:
        # scikit-learn gives two classes a single logit, that of the second.
        weights[-1], biases[-1] = np.pad(weights[-1], [(0, 0), (1, 0)]), np.pad(biases[-1], (1, 0))
    for layer, weight, bias in zip(layers, weights, biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
    return reader

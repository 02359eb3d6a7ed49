"""Eq. (1), the hypersphere-classifier loss.

With s the squared error at a position and y its anomaly label, the position costs
`(1 - y) s - y log(1 - exp(-s))`.
"""

import torch

# Keeps the loss and its gradient finite where an anomaly is reconstructed exactly.
_SMALLEST_ERROR = 1e-12


def hypersphere_loss(
    errors: torch.Tensor, labels: torch.Tensor, emphasis: torch.Tensor | float = 1
) -> torch.Tensor:
    """Return each position's term of Eq. (1), with its second part weighted by `emphasis`."""
    anomaly_term = -torch.log(-torch.expm1(-errors - _SMALLEST_ERROR))
    return (1 - labels) * errors + emphasis * labels * anomaly_term

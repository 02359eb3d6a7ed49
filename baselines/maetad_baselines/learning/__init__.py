"""Training the learned baselines through the batched core."""

"""Training with a differential privacy guarantee."""

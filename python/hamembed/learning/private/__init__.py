"""Internal. Training with a differential privacy guarantee."""

"""Internal. Losses, the training loop and the estimators."""

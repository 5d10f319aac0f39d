"""The benchmark's data, the ablation of a model, and the papers' experiments."""

from hamembed.suites._ablation import ablate
from hamembed.suites._images import load_fashion_mnist
from hamembed.suites._sweeps import run_suite

__all__ = ["ablate", "load_fashion_mnist", "run_suite"]

"""The benchmark's data, the ablation of a model, and the papers' experiments."""

from hamembed.suites._ablation import ablate
from hamembed.suites._ablation_report import Ablation, Variant
from hamembed.suites._images import load_fashion_mnist
from hamembed.suites.sweeps import Finding, SuiteResult, run_suite

__all__ = [
    "Ablation",
    "Finding",
    "SuiteResult",
    "Variant",
    "ablate",
    "load_fashion_mnist",
    "run_suite",
]

"""Data sets, classical baselines and published experiments."""

from hamembed.suites._ablation import ablate
from hamembed.suites._ablation_report import Ablation
from hamembed.suites._audit import Audit, audit
from hamembed.suites._fashion_mnist import FashionMnistResult, run_fashion_mnist
from hamembed.suites._images import load_fashion_mnist
from hamembed.suites.sweeps import SuiteResult, run_suite

__all__ = [
    "Ablation",
    "Audit",
    "FashionMnistResult",
    "SuiteResult",
    "ablate",
    "audit",
    "load_fashion_mnist",
    "run_fashion_mnist",
    "run_suite",
]

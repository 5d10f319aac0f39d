"""Bounds on generalization, stability and gradients, each with its source and its status."""

from hamembed.bounds._bound import Bound

__all__ = [
    "Bound",
]

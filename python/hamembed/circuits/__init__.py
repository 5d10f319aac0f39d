"""Circuits of Pauli rotations."""

from hamembed.circuits._circuit import Circuit

__all__ = ["Circuit"]

"""Kinds of quantum state. Each supplies ``⟨P⟩`` for Pauli strings, and a model needs no more."""

from hamembed.states._state import State

__all__ = ["State"]

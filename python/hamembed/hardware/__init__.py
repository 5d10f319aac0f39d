"""Samples from IBM Quantum and from simulators, for `hamembed.solvers.SKQD`."""

from hamembed.hardware._errors import BudgetSpentError, DeviceError

__all__ = ["BudgetSpentError", "DeviceError"]

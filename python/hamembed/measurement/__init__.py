"""The measured path: what a device would report, with a finite number of shots."""

from hamembed.measurement._parameter_shift import ParameterShift

__all__ = ["ParameterShift"]

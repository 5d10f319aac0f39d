"""Quantum information, and learners as instruments. Logarithms are natural."""

from hamembed.information._capacity import capacity
from hamembed.information._cq_state import CQState
from hamembed.information._divergences import (
    hockey_stick,
    relative_entropy,
    sandwiched_renyi,
    trace_distance,
)
from hamembed.information._generalization import Generalization
from hamembed.information._holevo import holevo_information
from hamembed.information._instrument import Instrument
from hamembed.information._learner import Learner
from hamembed.information._petz import PetzRecovery

__all__ = [
    "CQState",
    "Generalization",
    "Instrument",
    "Learner",
    "PetzRecovery",
    "capacity",
    "hockey_stick",
    "holevo_information",
    "relative_entropy",
    "sandwiched_renyi",
    "trace_distance",
]

"""Classical models that stand in for a Hamiltonian embedding, and a bound on its energy."""

from hamembed.learning.surrogates._bound import energy_lower_bound
from hamembed.learning.surrogates._fourier import FourierSurrogate
from hamembed.learning.surrogates._relaxation import LocalRelaxation
from hamembed.learning.surrogates._ridge import PauliRidge

__all__ = ["FourierSurrogate", "LocalRelaxation", "PauliRidge", "energy_lower_bound"]

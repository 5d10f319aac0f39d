"""What can be guaranteed about a fitted classifier."""

from hamembed.certificates._certificate import Certificate
from hamembed.certificates._certify import certify
from hamembed.certificates._plateau import Plateau, barren_plateau

__all__ = ["Certificate", "Plateau", "barren_plateau", "certify"]

"""What can be guaranteed about a fitted classifier."""

from hamembed.certificates._certify import certify
from hamembed.certificates._plateau import barren_plateau

__all__ = ["barren_plateau", "certify"]

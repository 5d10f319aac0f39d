"""The ``hamembed`` command: parse, call, print."""

from hamembed.cli._main import main

__all__ = ["main"]

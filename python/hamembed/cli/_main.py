"""Dispatch to a subcommand, and turn its failures into exit codes.

A subcommand is a module with ``register(commands)``, whose parser sets ``run`` to a function of
the parsed arguments. It imports the library inside that function, so that ``--help`` is quick.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from hamembed.cli import _bench

_SUBCOMMANDS = (_bench,)
_MISTAKE = 2
_INTERRUPTED = 130  # 128 + SIGINT, as shells report it
_READER_GONE = 141  # 128 + SIGPIPE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Raise, so that a usage mistake is reported like any other."""
        raise ValueError(f"{message} (see '{self.prog} --help')")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line with `argv`, by default the process's own, and return the exit code."""
    parser = _Parser(prog="hamembed", description="Quantum classifiers by Hamiltonian embedding.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for subcommand in _SUBCOMMANDS:
        subcommand.register(commands)
    try:
        args = parser.parse_args(argv)
        args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("hamembed: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _READER_GONE
    except (ValueError, OSError, MemoryError) as error:
        message = " ".join(str(error).splitlines()) or type(error).__name__
        print(f"hamembed: error: {message}", file=sys.stderr)
        return _MISTAKE
    return 0

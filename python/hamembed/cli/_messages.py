"""What the commands say on standard error, and how they quote users' text."""

import sys
from collections.abc import Iterable

NOTHING_QUANTUM = "The trained state is a product state, so nothing quantum was needed."
_MAX_LISTED = 12


def note(message: str) -> None:
    """Print one line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listing(items: Iterable[object]) -> str:
    """Join the first few of `items` with commas, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return printable(", ".join(names[:_MAX_LISTED]) + rest)


def counted(count: int, noun: str) -> str:
    """Return "1 row", "2 rows" and so on."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""Progress on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from hamembed.cli._messages import counted, note

_LOG_SECONDS = 10


@contextmanager
def counting_bar(description: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback for the steps done and their total, which draws a bar on a terminal."""
    with tqdm(desc=description, unit=unit, leave=False, disable=None) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


class CellProgress:
    """A bar on a terminal, and a line now and then in a log. A new total starts a new round."""

    def __init__(self) -> None:
        self._bar = tqdm(disable=True)
        self._total = self._first = 0
        self._started = self._logged = 0.0

    def __call__(self, done: int, total: int) -> None:
        """Show that `done` of `total` cells are done."""
        now = time.monotonic()
        if total != self._total:
            self.close()
            note(f"{counted(total, 'cell')}: {done:,} already done, {total - done:,} to run.")
            self._total, self._first, self._started, self._logged = total, done, now, now
            self._bar = tqdm(
                total=total, initial=done, unit="cell", smoothing=0, leave=False, disable=None
            )
        elif not self._bar.disable:
            self._bar.update()
        elif now - self._logged >= _LOG_SECONDS:
            self._logged = now
            pace = (now - self._started) / max(done - self._first, 1)
            left = tqdm.format_interval(pace * (total - done))
            note(f"{done:,} of {counted(total, 'cell')} done, about {left} left.")

    def close(self) -> None:
        """Remove the bar."""
        self._bar.close()

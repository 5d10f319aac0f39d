"""Finished cells on disk, one file each, so that runs can stop at any time or overlap."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hamembed._checks import check_number, check_type
from hamembed._core import __version__
from hamembed.io._archive import Format, Tree
from hamembed.suites._sweeps._suite import Cell
from hamembed.suites._sweeps._workers import Measurement, plain

_FORMAT = Format("sweep cell", 1)


def key_of(cell: Cell) -> str:
    """Return a name for `cell` that does not depend on the order of its entries."""
    return hashlib.sha256(json.dumps(dict(cell), sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Store:
    """The cells in `folder`, which must all come from one `suite`, `revision` and `settings`."""

    folder: Path
    suite: str
    revision: int
    settings: Mapping[str, Any]

    def save(self, cell: Cell, measurement: Measurement) -> None:
        origin = {"suite": self.suite, "revision": self.revision, "settings": dict(self.settings)}
        content = origin | {"cell": dict(cell)} | asdict(measurement)
        _FORMAT.write(self.folder / f"{key_of(cell)}.npz", content)

    def load(self) -> dict[str, Measurement]:
        """Return every saved cell by its key, or refuse the folder."""
        found = {}
        for path in sorted(self.folder.glob("[!.]*.npz")):
            try:
                key, measurement, conflict = _FORMAT.read(path, self._restore)
            except ValueError as error:
                raise ValueError(f"{error} Delete it to run that cell again.") from error
            if conflict:
                raise self._mixing(conflict)
            found[key] = measurement
        return found

    def check_can_add(self, saved: Iterable[Measurement]) -> None:
        """Another release's cells can be read, but none of ours may join them."""
        if others := {cell.versions["hamembed"] for cell in saved} - {__version__}:
            raise self._mixing(f"hamembed {min(others)}, not {__version__}")

    def _mixing(self, conflict: str) -> ValueError:
        return ValueError(
            f"{self.folder} holds results from {conflict}, and they cannot be mixed. "
            "Choose another output folder, or delete that one."
        )

    def _restore(self, content: Tree) -> tuple[str, Measurement, str]:
        measurement = Measurement(
            [plain(row) for row in check_type("rows", content["rows"], list)],
            check_number("cpu_seconds", content["cpu_seconds"]),
            {name: check_type("a version", v, str) for name, v in content["versions"].items()},
        )
        check_type("hamembed's version", measurement.versions["hamembed"], str)
        return key_of(content["cell"]), measurement, self._conflict(content)

    def _conflict(self, content: Tree) -> str:
        if content["suite"] != self.suite:
            return f"the suite {content['suite']}, not {self.suite}"
        if content["revision"] != self.revision:
            return f"revision {content['revision']} of this suite, not {self.revision}"
        saved = content["settings"]
        changes = [
            f"{name} was {saved.get(name)!r} and is now {self.settings.get(name)!r}"
            for name in sorted({*saved, *self.settings})
            if saved.get(name) != self.settings.get(name)
        ]
        return f"other settings ({'; '.join(changes)})" if changes else ""

"""All that a private fit has released, and the checkpoint that keeps it."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Self

from hamembed._arrays import Floats
from hamembed._checks import check_floats, check_integer, check_number
from hamembed.io._archive import Tree
from hamembed.io._atomic import StrPath
from hamembed.learning._checkpoint import Checkpoint
from hamembed.learning._scaling import Scaling, restore_scaling
from hamembed.privacy._budget import Curator
from hamembed.privacy._ledger import Release


@dataclass
class Record:
    """Everything here is public or noised. `coefficients` are the last ``H`` of each register."""

    curator: Curator
    n_rows: float
    scaling: Scaling
    coefficients: Floats | None = None

    def store(self) -> Tree:
        return {
            "plan": [asdict(release) for release in self.curator.plan],
            "made": dict(self.curator.made),
            "n_rows": self.n_rows,
            "scaling": vars(self.scaling),
            "coefficients": self.coefficients,
        }

    @classmethod
    def restore(cls, tree: Tree) -> Self:
        plan = tuple(Release(**release) for release in tree["plan"])
        made = {
            r.name: check_integer("a count", tree["made"].get(r.name, 0), least=0, most=r.count)
            for r in plan
        }
        coefficients = tree["coefficients"]
        if coefficients is not None:
            coefficients = check_floats("H", coefficients, ("registers", "strings"))
        return cls(
            Curator(plan, Counter(made)),
            check_number("the number of rows", tree["n_rows"], least=1, most=2**53),
            restore_scaling(tree["scaling"], len(tree["scaling"]["centre"]), bounded=True),
            coefficients,
        )


@dataclass
class PrivateCheckpoint(Checkpoint):
    """A checkpoint that also holds the `record`, and so is written before a release is shown."""

    record: Record | None = None

    def _content(self) -> Tree:
        return super()._content() | {"record": self.record and self.record.store()}

    @classmethod
    def _restore(cls, path: StrPath, tree: Tree) -> Self:
        restored = None if tree.get("record") is None else Record.restore(tree["record"])
        return replace(super()._restore(path, tree), record=restored)

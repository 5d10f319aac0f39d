"""Versioned files of arrays and JSON. Nothing in them is ever unpickled or run.

An archive is an uncompressed ``.npz``. Its entry ``document`` is UTF-8 JSON, in which
``{"$array": name}`` stands for another entry.
"""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, TypeVar

import numpy as np

from hamembed._core import __version__
from hamembed.io._atomic import StrPath, replacing

T = TypeVar("T")
Tree = dict[str, Any]

_MAX_BYTES = 4 << 30
_MAX_DOCUMENT_BYTES = 256 << 20
_ZIP_MAGIC = b"PK\x03\x04"
# What zipfile, NumPy, json and our own checks raise on contents that make no sense.
_DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


class UnusableFileError(Exception):
    """The file is whole, but not one that we can use. The message follows its name."""


@dataclass(frozen=True)
class Format:
    """One kind of archive, and the newest version of it, which is the one that we write."""

    kind: str
    version: int

    def write(self, path: StrPath, content: Tree) -> None:
        arrays: dict[str, Any] = {}

        def set_aside(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"A {self.kind} file cannot hold a {type(value).__name__}.")
            arrays[name := f"array_{len(arrays)}"] = value
            return {"$array": name}

        head = {"format": f"hamembed {self.kind}", "version": self.version, "writer": __version__}
        text = json.dumps(head | {"content": content}, default=set_aside).encode()
        if len(text) > _MAX_DOCUMENT_BYTES or sum(a.nbytes for a in arrays.values()) > _MAX_BYTES:
            raise ValueError(f"The {self.kind} is too large to save: the limit is 4 GiB.")
        with replacing(path) as stream:
            np.savez(stream, document=np.frombuffer(text, np.uint8), **arrays)

    def read(self, path: StrPath, build: Callable[[Tree], T]) -> T:
        """Return ``build(content)``. Any fault in the file is a ValueError that names it."""
        with Path(path).open("rb") as stream:
            try:
                return build(self._content(stream))
            except UnusableFileError as error:
                raise ValueError(f"{path} {error}.") from None
            except (*_DAMAGE, MemoryError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
                raise ValueError(
                    f"{path} is a truncated or damaged {self.kind} file: {cause.rstrip('.')}."
                ) from error

    def _content(self, stream: BinaryIO) -> Tree:
        foreign = UnusableFileError(f"is not a hamembed {self.kind} file")
        magic = stream.read(len(_ZIP_MAGIC))
        if not magic:
            raise UnusableFileError(f"is empty, and so not a hamembed {self.kind} file")
        if not _ZIP_MAGIC.startswith(magic):
            raise foreign
        with zipfile.ZipFile(stream) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            if "document.npy" not in sizes:
                raise foreign
            # A little room for the entries' headers, which `write` does not count.
            if sum(sizes.values()) > _MAX_BYTES + 2 * _MAX_DOCUMENT_BYTES:
                raise UnusableFileError("is too large: the limit is 4 GiB")
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise foreign
            unread = set(sizes)

            def array(name: str) -> np.ndarray:
                unread.remove(f"{name}.npy")  # once each, so that memory follows the file's size
                with archive.open(f"{name}.npy") as entry:
                    values = np.lib.format.read_array(entry, allow_pickle=False)
                    if entry.read(1):  # reaching the end is also what checks the CRC
                        raise ValueError(f"{name} is longer than its header says")
                return np.asarray(values)

            text = array("document").tobytes()
            head = json.loads(text)
            if not isinstance(head, dict) or head.get("format") != f"hamembed {self.kind}":
                raise foreign
            self._check_version(head["version"])
            document = json.loads(
                text, object_hook=lambda node: array(node["$array"]) if "$array" in node else node
            )
            return dict(document["content"])

    def _check_version(self, version: int) -> None:
        if version > self.version:
            raise UnusableFileError(
                f"has format version {version}, which is newer than this hamembed can read "
                f"({self.version}); upgrade hamembed"
            )
        if version < 1:
            raise ValueError(f"there is no format version {version}")

"""Reads the header and the values of an array in NumPy's format. Nothing is ever unpickled."""

import io
import math
import warnings
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.sources.advice import AGAIN
from recordsmith.sources.context import Context
from recordsmith.sources.detect.shards import other_content
from recordsmith.sources.tree.archive_index import reporting_damage
from recordsmith.sources.tree.files import Reader, Tree, local_bytes
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry
from recordsmith.text import byte_size, dimensions

MAGIC = b"\x93NUMPY"
_HEADER_BYTES = 1 << 14


class StoredArray(NamedTuple):
    reader: Reader
    file: Entry
    name: str
    """The name is its path within the source: 'x_train.npy', or 'mnist.npz/x_train.npy'."""
    where: str
    sides: tuple[int, ...]
    dtype: np.dtype[Any]
    is_fortran: bool
    header_bytes: int

    @property
    def summary(self) -> str:
        return f"{dimensions(self.sides) or 'one value'} {self.dtype.name}"

    def refuse_pickle(self) -> None:
        if self.dtype.hasobject:
            raise DataError(
                f"{self.where} is a pickle of Python objects, which is never loaded",
                advice="If you trust it, load it yourself and save a plain array: np.stack(images)"
                ", or labels.astype(str).",
            )

    def located(self, scratch: str) -> tuple[Blob, int]:
        """Return the local file and the offset of the values, once its size is checked."""
        self.refuse_pickle()
        size = self.header_bytes + math.prod(self.sides) * self.dtype.itemsize
        if size != self.file.size:
            raise DataError(
                f"{self.where} {'is cut' if self.file.size < size else 'is longer than it says'}: "
                f"its header promises {self.summary}, which takes {size:,} bytes",
                advice=AGAIN,
            )
        with reporting_damage(self.where):
            blob, offset = local_bytes(self.reader, self.file, scratch)
            blob.path()
        return blob, offset + self.header_bytes

    def values(self, context: Context) -> Array:
        """Read the whole array into memory."""
        if self.file.size > context.options.byte_limit:
            size = byte_size(self.file.size)
            raise DataError(f"{self.where} takes {size}, more than --max-bytes allows")
        blob, offset = self.located(context.scratch)
        if self.dtype.kind not in "biufSU" or not self.dtype.itemsize:
            raise DataError(f"{self.where} holds {self.summary}, neither numbers nor text")
        values = np.fromfile(blob.path(), self.dtype, math.prod(self.sides), offset=offset)
        return values.reshape(self.sides, order="F" if self.is_fortran else "C")


def open_array(tree: Tree, file: Entry, name: str) -> StoredArray:
    where, head = tree.shown(file.name), tree.reader.read([file], _HEADER_BYTES)[0]
    if not head.startswith(MAGIC):
        raise other_content(tree, file, "a NumPy array")
    stream = io.BytesIO(head)
    try:
        is_first = npy_format.read_magic(stream) == (1, 0)
        read = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # Of files that Python 2 wrote.
            sides, is_fortran, dtype = read(stream)
        if min(sides, default=0) < 0:
            raise ValueError
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError) as error:
        raise DataError(f"{where} has a cut or damaged header", advice=AGAIN) from error
    return StoredArray(tree.reader, file, name, where, sides, dtype, is_fortran, stream.tell())

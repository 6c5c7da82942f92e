"""Reads CIFAR's Python batches with an unpickler that can reach no real function or class."""

import io
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.sources.tree.files import Numbers, Reader
from recordsmith.storage import Entry

_EXPECTED = {
    "numpy": ("ndarray", "dtype"),
    "numpy.core.multiarray": ("_reconstruct", "scalar"),
    "numpy.core.numeric": ("_frombuffer",),
    "_codecs": ("encode",),
}


class _Call:
    """Stands in for a function or class, and only remembers what the pickle passed to it."""

    name = ""
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _load_bytearray(unpickler: Any) -> None:
    """Load a bytearray without allocating its declared size first, as Python's own loader does."""
    unpickler.append(unpickler.read(int.from_bytes(unpickler.read(8), "little")))


class _Unpickler(pickle._Unpickler):
    """Builds on the pure-Python unpickler, since the C one sizes its memo by any index it reads."""

    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytearray}

    def find_class(self, module: str, name: str) -> Any:
        if name not in _EXPECTED.get(module.replace("._core", ".core"), ()):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which was not run")
        return type("Call", (_Call,), {"name": name})


class PickledBatch(NamedTuple):
    images: Array
    """Each row holds one image, in planes."""
    labels: Numbers
    coarse_labels: Numbers | None


def is_pickle(head: bytes) -> bool:
    return re.match(rb"\x80[\x02-\x05][}\x95c]", head) is not None


def read_names(reader: Reader, file: Entry, where: str, key: str) -> list[str]:
    with _unpickled(reader, file, where) as loaded:
        return [_text(name) for name in loaded[key]]


def read_batch(reader: Reader, file: Entry, where: str) -> PickledBatch:
    with _unpickled(reader, file, where) as loaded:
        images = _array(loaded["data"])
        labels = _labels(loaded["labels" if "labels" in loaded else "fine_labels"])
        coarse = _labels(loaded["coarse_labels"]) if "coarse_labels" in loaded else None
        if images.dtype != np.uint8 or images.ndim != 2:
            raise ValueError(f"its data is {images.dtype} {images.shape}, not rows of uint8")
    if len(labels) != len(images) or (coarse is not None and len(coarse) != len(images)):
        raise DataError(f"{where} holds {len(images):,} images but {len(labels):,} labels")
    return PickledBatch(images, labels, coarse)


def write_images(reader: Reader, file: Entry, target: BinaryIO) -> None:
    target.write(read_batch(reader, file, file.name).images.tobytes())


@contextmanager
def _unpickled(reader: Reader, file: Entry, where: str) -> Iterator[dict[str, Any]]:
    """Yield a pickle's dict, and blame the file for any error in loading or using it."""
    stream = io.BytesIO(reader.read([file])[0])
    try:
        loaded = _Unpickler(stream, encoding="bytes").load()
        stream.close()  # This frees the file's bytes.
        yield {_text(key): value for key, value in loaded.items()}
    except Exception as error:  # A pickle can fail in any way, MemoryError included.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise DataError(
            f"{where} is not a CIFAR Python batch: {reason or 'it is cut or damaged'}"
        ) from error


def _bytes(value: Any) -> bytes:
    if isinstance(value, _Call) and value.name == "encode":  # How protocol 2 spells bytes.
        return str.encode(value.arguments[0], "latin-1")
    return bytes(memoryview(value))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _bytes(value).decode(errors="surrogateescape")


def _dtype(call: _Call) -> np.dtype[Any]:
    code = _text(call.arguments[0])
    if code not in ("u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8"):
        raise ValueError(f"it holds an array of type {code}")
    return np.dtype((">" if _text(call.state[1]) == ">" else "<") + code)


def _array(call: _Call) -> Array:
    if call.name == "scalar":
        dtype, content, shape, is_fortran = *call.arguments, (), False
    elif call.name == "_frombuffer":
        content, dtype, shape, order = call.arguments
        is_fortran = order == "F"
    else:
        _, shape, dtype, is_fortran, content = call.state
    values = np.frombuffer(_bytes(content), _dtype(dtype))
    return values.reshape(shape, order="F" if is_fortran else "C")


def _labels(value: Any) -> Numbers:
    numbers = _array(value).ravel().tolist() if isinstance(value, _Call) else list(value)
    numbers = [int(_array(n)) if isinstance(n, _Call) else n for n in numbers]
    if not all(isinstance(number, int) and number >= 0 for number in numbers):
        raise ValueError("its labels are not all whole numbers from 0")
    return np.array(numbers, np.int64)

"""Parses the headers of self-describing arrays: TensorFlow's serialized tensors, and `.npy`."""

import math
import re
from typing import NamedTuple

from recordsmith.options import Shape
from recordsmith.schema.guess_shape import ITEM_SIZES
from recordsmith.tfrecord.wire import read_varint

_TENSOR_DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    9: "int64",
    17: "uint16",
    19: "float16",
}
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# The type, two or three sides, and the length of the values.
_TENSOR = re.compile(
    rb"\x08(.)\x12.\x12.\x08(%b)\x12.\x08(%b)(?:\x12.\x08(%b))?\x22(%b)" % ((_VARINT,) * 4),
    re.DOTALL,
)
_NPY_DTYPES = {f"{name[0]}{size}".encode(): name for name, size in ITEM_SIZES.items()}
# Only what TensorFlow's operations can follow: little-endian numbers, in C's order.
_NPY = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '[<|](\w\d)', 'fortran_order': False, "
    rb"'shape': \((\d{1,9}), (\d{1,9})(?:, (\d{1,9}))?\), \} *\n",
    re.DOTALL,
)


class ArrayHeader(NamedTuple):
    dtype: str
    shape: Shape
    """A stored shape of two sides gets a third side of 1."""
    length: int
    """The values begin after this many bytes."""


def tensor_header(data: bytes) -> ArrayHeader | None:
    """Return the header of an image from `tf.io.serialize_tensor`, or None for anything else."""
    match = _TENSOR.match(data)
    if not match or match[1][0] not in _TENSOR_DTYPES:
        return None
    height, width, channels, length = (read_varint(n or b"\x01", 0)[0] for n in match.groups()[1:])
    if match.end() + length != len(data):
        return None
    return ArrayHeader(_TENSOR_DTYPES[match[1][0]], (height, width, channels), match.end())


def npy_header(data: bytes) -> ArrayHeader | None:
    """Return the header of an image from `numpy.save`, or None for anything else."""
    match = _NPY.match(data)
    if not match or match[1] not in _NPY_DTYPES:
        return None
    height, width, channels = (int(side or 1) for side in match.groups()[1:])
    header = ArrayHeader(_NPY_DTYPES[match[1]], (height, width, channels), match.end())
    size = math.prod(header.shape) * ITEM_SIZES[header.dtype]
    return header if header.length + size == len(data) else None


HEADER_READERS = {"tensor": tensor_header, "npy": npy_header}


def is_pickle(data: bytes) -> bool:
    """Return whether the data is a pickled array or image, judging by the first module it names."""
    opening = rb"\x80[\x02-\x05].{0,24}(numpy|torch|PIL)[\w.]*[\n\x94]"
    return data.endswith(b".") and re.match(opening, data, re.DOTALL) is not None

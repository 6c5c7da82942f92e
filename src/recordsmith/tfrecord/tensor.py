"""What `tf.io.serialize_tensor` makes of an image."""

import re
from typing import NamedTuple

from recordsmith.tfrecord.wire import read_varint

_DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    9: "int64",
    17: "uint16",
    19: "float16",
}
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# The type, two or three sides, and the length of the values.
_OPENING = re.compile(
    rb"\x08(.)\x12.\x12.\x08(%b)\x12.\x08(%b)(?:\x12.\x08(%b))?\x22(%b)" % ((_VARINT,) * 4),
    re.DOTALL,
)


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, int, int]
    content: bytes


def parse_tensor(data: bytes) -> Tensor | None:
    """None for anything but an H×W or H×W×C tensor of numbers."""
    match = _OPENING.match(data)
    if not match or match[1][0] not in _DTYPES:
        return None
    height, width, channels, length = (read_varint(n or b"\x01", 0)[0] for n in match.groups()[1:])
    if match.end() + length != len(data):
        return None
    return Tensor(_DTYPES[match[1][0]], (height, width, channels), data[match.end() :])

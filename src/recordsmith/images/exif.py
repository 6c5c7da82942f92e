"""Reads the EXIF orientation. Pillow's reader is slow to import, and warns of other tags."""

import struct

ORIENTATION_TAG = 0x0112
_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_INTEGER_TYPES = {3: "H", 4: "I", 8: "h", 9: "i"}
_ENTRY_BYTES = 12


def exif_orientation(exif: bytes) -> int:
    """Return the orientation from 1 to 8; 1 if the block is missing or damaged, as viewers do."""
    while exif.startswith(b"Exif\0"):  # Some writers repeat it.
        exif = exif[6:]
    try:
        orientation = _orientation_tag(exif)
    except (KeyError, struct.error):
        return 1
    return orientation if 1 <= orientation <= 8 else 1


def _orientation_tag(exif: bytes) -> int:
    order = _BYTE_ORDERS[exif[:2]]
    (directory,) = struct.unpack_from(order + "I", exif, 4)
    (count,) = struct.unpack_from(order + "H", exif, directory)
    for entry in range(directory + 2, directory + 2 + count * _ENTRY_BYTES, _ENTRY_BYTES):
        tag, kind = struct.unpack_from(order + "HH", exif, entry)
        if tag == ORIENTATION_TAG:
            return int(struct.unpack_from(order + _INTEGER_TYPES[kind], exif, entry + 8)[0])
    return 1

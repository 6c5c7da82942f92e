"""The Object Detection API's label map, a protobuf in text form."""

from collections.abc import Mapping

from recordsmith.text import to_bytes

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b"'\"\\")


def label_map(classes: Mapping[int, str]) -> bytes:
    """Its reader refuses any class 0 but 'background'."""
    rows = sorted(row for row in classes.items() if row[0] or row[1] == "background")
    return "".join(
        f"item {{\n  id: {n}\n  name: '{_escaped(name)}'\n}}\n" for n, name in rows
    ).encode()


def _escaped(name: str) -> str:
    return "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in to_bytes(name))

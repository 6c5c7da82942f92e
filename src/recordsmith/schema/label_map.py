"""Reads and writes the Object Detection API's label map, a protobuf in text form."""

from collections.abc import Collection, Mapping

from recordsmith.errors import DataError
from recordsmith.text import from_bytes, shortened, to_bytes

_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b"'\"\\")


def label_map(classes: Mapping[int, str]) -> bytes:
    """Return a label map. Its reader refuses a class 0 that is not 'background', so that goes."""
    rows = sorted(row for row in classes.items() if row[0] or row[1] == "background")
    return "".join(
        f"item {{\n  id: {n}\n  name: '{_escaped(name)}'\n}}\n" for n, name in rows
    ).encode()


def _escaped(name: str) -> str:
    return "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in to_bytes(name))


def parse_label_map(text: str, path: str, known: Collection[str] = ()) -> dict[int, str]:
    """Return the classes, each by its `display_name` unless the data knows it by its `name`."""
    from google.protobuf import text_format  # Slow to import.

    from recordsmith.tfrecord.messages import message_class

    advice = "A label map has an item for each class: item { id: 1 name: 'cat' }"
    try:
        items = text_format.Parse(text, message_class("LabelMap")(), allow_unknown_field=True).item
    except (text_format.ParseError, RecursionError, StopIteration) as error:
        reason = shortened(str(error), 200)
        raise DataError(f"{path} is not a label map: {reason}", advice=advice) from error
    classes: dict[int, str] = {}
    for item in items:
        name, shown = from_bytes(item.name), from_bytes(item.display_name)
        if item.id < 0:
            raise DataError(f"{path}: '{name}' has the negative id {item.id}", advice=advice)
        # Several names may share an id; the Object Detection API keeps the first.
        classes.setdefault(item.id, name if name in known else shown or name or str(item.id))
    if not classes:
        raise DataError(f"{path} is not a label map: it has no item", advice=advice)
    return dict(sorted(classes.items()))

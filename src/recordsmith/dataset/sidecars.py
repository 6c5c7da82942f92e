"""What the files beside other people's shards say of them: class names, and TFDS's features."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from recordsmith import storage
from recordsmith.dataset.files import Declared
from recordsmith.errors import UsageError
from recordsmith.options import STORED_DTYPES, parse_shape
from recordsmith.schema.class_file import TFDS_NAME, has_doubtful_header, parse_class_file
from recordsmith.schema.labels import Label
from recordsmith.textfile import decode_text

_LABEL_FILES = (TFDS_NAME, "labels.txt", "classes.txt")


def class_names(folders: Sequence[str], read_labels: Callable[[], set[Label]]) -> dict[int, str]:
    """The records' labels are read only where they must tell a header from a first class."""
    path = _first_file(folders, _LABEL_FILES)
    if path is None:
        return {}
    text = decode_text(storage.read(path))
    labels = read_labels() if has_doubtful_header(text) else set()
    known, stored = (
        [n for n in labels if isinstance(n, str)],
        [n for n in labels if isinstance(n, int)],
    )
    rows = parse_class_file(text, path, known, range(max(stored, default=-1) + 1))
    return {row.label: row.name for row in rows}


def declared_tensors(folders: Sequence[str]) -> tuple[Declared, ...]:
    """The raw images that a TFDS `features.json` describes."""
    declared = []
    errors = ValueError, KeyError, TypeError, AttributeError, UsageError
    with suppress(*errors):  # Other programs use this file name too.
        path = _first_file(folders, ["features.json"])
        document = json.loads(storage.read(path) if path else "{}")
        for key, feature in document["featuresDict"]["features"].items():
            with suppress(*errors):
                tensor = feature["tensor"]
                sides = tensor["shape"]["dimensions"]
                sides = [*sides, 1] if len(sides) == 2 else sides
                if tensor["dtype"] in STORED_DTYPES and tensor.get("encoding") != "zlib":
                    declared.append(Declared(key, parse_shape("", sides), tensor["dtype"]))
    return tuple(declared)


def _first_file(folders: Sequence[str], names: Sequence[str]) -> str | None:
    for path in (storage.join(folder, name) for folder in folders for name in names):
        # A web server may refuse any name that it lacks, or that was not signed.
        with suppress(*[PermissionError] * storage.is_web(path)):
            if (entry := storage.info(path)) and entry.kind == "file":
                return path
    return None

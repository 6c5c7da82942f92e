"""What the files beside other people's shards say of them: class names, and TFDS's features."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from recordsmith import storage
from recordsmith.dataset.files import Declared
from recordsmith.errors import UsageError
from recordsmith.options import STORED_DTYPES, parse_shape
from recordsmith.textfile import decode_text

_LABEL_FILES = ("label.labels.txt", "labels.txt", "classes.txt")


def class_names(folders: Sequence[str]) -> dict[int, str]:
    content = _first_file(folders, _LABEL_FILES)
    return {} if content is None else _parse_labels(decode_text(content))


def declared_tensors(folders: Sequence[str]) -> tuple[Declared, ...]:
    """The raw images that a TFDS `features.json` describes."""
    declared = []
    errors = ValueError, KeyError, TypeError, AttributeError, UsageError
    with suppress(*errors):  # Other programs use this file name too.
        document = json.loads(_first_file(folders, ["features.json"]) or "{}")
        for key, feature in document["featuresDict"]["features"].items():
            with suppress(*errors):
                tensor = feature["tensor"]
                sides = tensor["shape"]["dimensions"]
                sides = [*sides, 1] if len(sides) == 2 else sides
                if tensor["dtype"] in STORED_DTYPES and tensor.get("encoding") != "zlib":
                    declared.append(Declared(key, parse_shape("", sides), tensor["dtype"]))
    return tuple(declared)


def _first_file(folders: Sequence[str], names: Sequence[str]) -> bytes | None:
    for path in (storage.join(folder, name) for folder in folders for name in names):
        entry = storage.info(path)
        if entry and entry.kind == "file":
            return storage.read(path)
    return None


def _parse_labels(text: str) -> dict[int, str]:
    """A name a line; or '0:daisy', as TF-Slim writes it, or '0 daisy'."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    matches = [re.fullmatch(r"([0-9]{1,9})\s*[:,\s]\s*(\S.*)", line) for line in lines]
    numbered = {int(match[1]): match[2] for match in matches if match}
    if len(numbered) == len(lines) and max(numbered, default=0) <= len(lines):
        return dict(sorted(numbered.items()))
    return dict(enumerate(lines))

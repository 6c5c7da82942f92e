"""Reads class names and TFDS's features from the files beside other people's shards."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress

from recordsmith import storage
from recordsmith.dataset.files import Declared
from recordsmith.dataset.folder import Folder
from recordsmith.errors import UsageError
from recordsmith.options import STORED_DTYPES, parse_shape
from recordsmith.schema.class_file import TFDS_NAME, has_doubtful_header, parse_class_file
from recordsmith.schema.label_map import parse_label_map
from recordsmith.schema.labels import Label
from recordsmith.textfile import decode_text

_LABEL_FILES = (TFDS_NAME, f"objects-{TFDS_NAME}", "labels.txt", "classes.txt")
_LABEL_MAPS = ("label_map.pbtxt", "labelmap.pbtxt")
_LABEL_MAP = re.compile(r"(.*?)[._-]?label[_-]?map\.pbtxt", re.IGNORECASE)


def class_names(folders: Sequence[str], read_labels: Callable[[], set[Label]]) -> dict[int, str]:
    """Return a class file's classes. `read_labels` is called only if its header is in doubt."""
    path = _first_file(folders, _LABEL_FILES)
    if path is None:
        return {}
    text = decode_text(storage.read(path))
    labels = read_labels() if has_doubtful_header(text) else set()
    known = [label for label in labels if isinstance(label, str)]
    stored = [label for label in labels if isinstance(label, int)]
    rows = parse_class_file(text, path, known, range(max(stored, default=-1) + 1))
    return {row.label: row.name for row in rows}


def label_maps(found: Sequence[tuple[Folder, str]], homes: Sequence[str]) -> list[str]:
    """Return the label maps beside the shards (Roboflow has one a split), or one in `homes`."""
    paths: list[str] = []
    for folder in dict.fromkeys(folder for folder, _ in found):
        shards = [name for home, name in found if home is folder]
        stems = {name: m[1] for name in sorted(folder.files) if (m := _LABEL_MAP.fullmatch(name))}
        own = [name for name, stem in stems.items() if stem and _begins_any(stem, shards)]
        plain = [name for name, stem in stems.items() if not stem]
        # The Object Detection API ships several for other datasets. None of those is taken.
        paths += map(folder.path_of, own or plain[:1] or (stems if len(stems) == 1 else ()))
    is_listed = len(homes) == 1 and not storage.is_web(homes[0])
    if not paths and not is_listed and (path := _first_file(homes, _LABEL_MAPS)):
        return [path]
    return paths


def _begins_any(stem: str, names: Sequence[str]) -> bool:
    return any(re.match(rf"{re.escape(stem)}[._-]", name) for name in names)


def mapped_classes(paths: Sequence[str], read_labels: Callable[[], set[Label]]) -> dict[int, str]:
    """Return the classes of label maps. `read_labels` is called only if a class has two names."""
    texts = {path: decode_text(storage.read(path)) for path in paths}
    has_two_names = any("display_name" in text for text in texts.values())
    known = {n for n in read_labels() if isinstance(n, str)} if has_two_names else set()
    classes: dict[int, str] = {}
    for path, text in texts.items():
        classes = parse_label_map(text, path, known) | classes
    return dict(sorted(classes.items()))


def declared_tensors(folders: Sequence[str]) -> tuple[Declared, ...]:
    """Return the raw images that a TFDS `features.json` describes."""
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
        with suppress(PermissionError) if storage.is_web(path) else nullcontext():
            if (entry := storage.info(path)) and entry.kind == "file":
                return path
    return None

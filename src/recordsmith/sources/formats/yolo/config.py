"""Reads what YOLO's data.yaml, or Darknet's obj.data, says of a dataset."""

import os
import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import Any

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles
from recordsmith.sources.paths import folder_of
from recordsmith.sources.registry import YOLO_CONFIGS
from recordsmith.sources.tables.yaml_fields import LARGEST, yaml_fields, yaml_names, yaml_text
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.vocabulary import means_images, split_named
from recordsmith.storage import Entry
from recordsmith.text import byte_size, listed, nfc
from recordsmith.textfile import decode_text

_TRIED = 50
_FARTHEST = 3
"""So many folders may lie between the splits and the folder that holds them all."""


@dataclass(frozen=True)
class Config:
    name: str
    folder: str
    """Its paths start from this folder of the tree."""
    root: str
    """This is the value of its key `path`, which goes before the paths of the splits."""
    splits: dict[str, list[str]]
    """This gives the folders or lists of each split."""
    classes: dict[int, str]
    """The keys are the numbers in the label files. It is empty if the file gives no names."""
    names_file: str
    has_keypoints: bool
    has_masks: bool

    def find(self, path: str, known: Container[str]) -> str | None:
        """Return the file or folder of the tree that one of its paths means."""
        whole = posixpath.join(self.root, path)
        return _known_end(whole, self.folder, known) or _known_end(path, self.folder, known)


def find_config(found: AnnotationFiles, context: Context) -> Config | None:
    """Return the topmost configuration of a dataset, passing over those of models and runs."""
    files = sorted(found.named(*YOLO_CONFIGS), key=lambda file: file.name.count("/"))
    configs = [c for f in files[:_TRIED] if (c := read_config(found.tree, f, context))]
    configs = [c for c in configs if c.name.count("/") == configs[0].name.count("/")]
    usual = [c for c in configs if re.fullmatch(r"(.*/)?data(set)?\.ya?ml", c.name)] or configs
    if len({repr((config.root, config.splits, config.classes)) for config in usual}) > 1:
        raise DataError(
            f"{found.tree.location} is described by {listed(c.name for c in usual)}, which differ",
            advice="Name the one that you mean with --annotations.",
        )
    return usual[0] if usual else None


def read_config(tree: Tree, file: Entry, context: Context) -> Config | None:
    where, content = tree.shown(file.name), tree.reader.read([file], LARGEST + 1)[0]
    # Detecting an encoding takes a tenth of a second to start. Zeros would be a sign of UTF-16.
    encoding = "ascii" if content.isascii() and b"\0" not in content else None
    keys = set(re.findall(r"\b(names|nc|classes|train)\W?\s*[:=]", decode_text(content, encoding)))
    is_darknet = file.name.lower().endswith(".data")
    if not ("names" in keys or (keys - {TRAIN} and TRAIN in keys)):
        return None
    if len(content) > LARGEST:
        raise DataError(f"{where} is larger than {byte_size(LARGEST)}, so it is not read")
    options = replace(context.options, text_encoding=context.options.text_encoding or encoding)
    text = replace(context, options=options).decode(content, where)
    fields = _darknet_fields(text) if is_darknet else yaml_fields(text, where)
    if not {"names", "nc", "classes" if is_darknet else "nc"} & fields.keys():
        return None
    names, count = fields.get("names"), yaml_text(fields.get("nc") or fields.get("classes"))
    splits: dict[str, list[str]] = {}
    for key, value in fields.items():
        if (split := usual_split(key)) and key != "eval":  # That is Darknet's metric.
            splits[split] = [*_paths(value)]
    config = Config(
        file.name,
        folder_of(file.name),
        next(_paths(fields.get("path")), ""),
        {split: paths for split, paths in splits.items() if paths},
        {key: nfc(name) for key, name in yaml_names(names, where).items()},
        yaml_text(names).replace("\\", "/"),
        "kpt_shape" in fields,
        "masks_dir" in fields or "label_mapping" in fields,
    )
    if config.classes and re.fullmatch("[0-9]{1,6}", count) and int(count) != len(config.classes):
        raise DataError(
            f"{where}: nc is {count}, but it has {len(config.classes)} names",
            advice="Correct the names, or remove nc.",
        )
    return config


def _darknet_fields(text: str) -> dict[str, Any]:
    return dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", text))


def _paths(value: Any) -> Iterator[str]:
    for path in map(yaml_text, value if isinstance(value, list) else [value]):
        if path not in ("", "null", "~", "None"):
            yield path.replace("\\", "/")


def _known_end(path: str, folder: str, known: Container[str]) -> str | None:
    """Return the longest end of a path that is known, from the folder or from the top."""
    parts = path.split("/")
    for start, part in enumerate(parts):
        for base in (folder, ""):
            if (tried := posixpath.normpath(base + "/".join(parts[start:]))) in known:
                return tried
        rest = parts[start + 1 :]
        is_of_split = usual_split(part) and (len(rest) < 2 or means_images(rest[0]))
        if is_of_split and not any(map(split_named, rest)):  # The rest would fit another split.
            break
    return None


def _existing_splits(config: Config, base: str) -> list[str]:
    stated = [posixpath.join(config.root, p) for paths in config.splits.values() for p in paths]
    # Roboflow writes '../train' for the folder beside the file.
    paths = [p[3:] if p[:3] == "../" and os.path.exists(f"{base}/{p[3:]}") else p for p in stated]
    return [*filter(os.path.exists, (os.path.normpath(os.path.join(base, p)) for p in paths))]


def dataset_folder(config: Config, own: str) -> str:
    """Return the folder that holds all the splits of a file that lies in `own`."""
    if storage.is_url(own):
        return own
    start = os.path.abspath(own)
    # Ultralytics seeks a relative `path` in the working folder, and then among its datasets.
    bases = [start, os.getcwd(), os.path.abspath("datasets")] if config.root else [start]
    places = next(filter(None, (_existing_splits(config, base) for base in bases)), [])
    # The labels lie beside 'images', and a list's paths start at its folder.
    folders = [p if os.path.isdir(p) else os.path.dirname(p) for p in places]
    tops = [re.sub(r"(.*)[/\\]images([/\\].*)?$", r"\1", folder) for folder in folders]
    if not tops or os.path.commonpath([start, *tops]) == start:
        return own
    top = os.path.commonpath(tops)
    if any(os.path.relpath(one, top).count(os.sep) >= _FARTHEST for one in tops):
        raise DataError(
            f"the splits of {config.name} lie far apart: {listed(tops)}",
            advice="Link them into one folder, or give each as SPLIT=SOURCE with --classes.",
        )
    return os.path.dirname(top) if usual_split(os.path.basename(top)) else top

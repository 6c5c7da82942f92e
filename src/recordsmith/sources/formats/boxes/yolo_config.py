"""What YOLO's data.yaml, or Darknet's obj.data, says of a dataset."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.box_signs import CONFIG_EXTENSIONS
from recordsmith.sources.formats.boxes.places import Places, common_folder
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import byte_size, listed
from recordsmith.textfile import decode_text

_LARGEST = 1 << 20
_DEEPEST = 32
_TRIED = 50
_FARTHEST = 3
"""So many folders may lie between the splits and the folder that holds them all."""


@dataclass(frozen=True)
class Config:
    name: str
    folder: str
    """Where its paths start, within the tree."""
    splits: dict[str, list[str]]
    """The folders or lists of each."""
    classes: dict[int, str]
    """By the numbers in the label files. Empty where it gives no names."""
    count: int | None
    names_file: str
    has_keypoints: bool


def find_config(places: Places) -> Config | None:
    """The topmost. Those of models and of training runs name no classes with splits."""
    files = sorted(places.named(*CONFIG_EXTENSIONS), key=lambda file: file.name.count("/"))
    configs = [c for f in files[:_TRIED] if (c := read_config(places.tree, f, places.options))]
    configs = [c for c in configs if c.name.count("/") == configs[0].name.count("/")]
    usual = [c for c in configs if re.fullmatch(r"(.*/)?data(set)?\.ya?ml", c.name)] or configs
    if len({repr((config.splits, config.classes)) for config in usual}) > 1:
        raise DataError(
            f"{places.tree.location} is described by {listed(c.name for c in usual)}, which differ",
            advice="Name the one that you mean with --annotations.",
        )
    return usual[0] if usual else None


def read_config(tree: Tree, file: Entry, options: SourceOptions) -> Config | None:
    where, content = tree.shown(file.name), tree.reader.read([file], _LARGEST + 1)[0]
    keys = set(re.findall(r"\b(names|nc|classes|train)\W?\s*[:=]", decode_text(content)))
    is_darknet = file.name.lower().endswith(".data")
    if not ("names" in keys or (keys - {TRAIN} and TRAIN in keys)):
        return None
    if len(content) > _LARGEST:
        raise DataError(f"{where} is larger than {byte_size(_LARGEST)}, so it is not read")
    text = options.texts.decode(content, where)
    fields = _darknet_fields(text) if is_darknet else _yaml_fields(text, where)
    if not {"names", "nc", "classes" if is_darknet else "nc"} & fields.keys():
        return None
    names, count = fields.get("names"), _text(fields.get("nc") or fields.get("classes"))
    splits: dict[str, list[str]] = {}
    for key, value in fields.items():
        if (split := usual_split(key)) and key != "eval":  # That is Darknet's metric.
            splits[split] = [*_paths(value, _text(fields.get("path")))]
    config = Config(
        file.name,
        common_folder([file.name]),
        {split: paths for split, paths in splits.items() if paths},
        _classes(names, where),
        int(count) if re.fullmatch("[0-9]{1,6}", count) else None,
        _text(names).replace("\\", "/"),
        "kpt_shape" in fields,
    )
    if config.classes and config.count not in (None, len(config.classes)):
        raise DataError(
            f"{where}: nc is {config.count}, but it has {len(config.classes)} names",
            advice="Correct the names, or remove nc.",
        )
    return config


def _darknet_fields(text: str) -> dict[str, Any]:
    return dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", text))


def _yaml_fields(text: str, where: str) -> dict[str, Any]:
    """BaseLoader makes only text, lists and dicts, so the classes 'no' and '007' stay as they are.

    An alias is one more reference to its value, and nothing here follows those to any depth.
    """
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                raise DataError(f"{where} nests more than {_DEEPEST} deep, so it is not read")
        fields = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise DataError(
            f"{where}{f', line {mark.line + 1}' if mark else ''} is no YAML: {reason}"
        ) from None
    return fields if isinstance(fields, dict) else {}


def _text(value: Any) -> str:
    """YAML allows lone surrogates, which nothing can store."""
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


def _paths(value: Any, root: str) -> Iterator[str]:
    for path in map(_text, value if isinstance(value, list) else [value]):
        if path not in ("", "null", "~", "None"):
            yield posixpath.join(root.replace("\\", "/"), path.replace("\\", "/"))


def _classes(names: Any, where: str) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict):
        return {}
    if not all(re.fullmatch("[0-9]{1,9}", key) and _text(name) for key, name in names.items()):
        raise DataError(
            f"{where}: 'names' is neither a list of names, nor numbers with a name each",
            advice="Write it as names: [cat, dog]",
        )
    return {int(key): nfc(_text(name)) for key, name in names.items()}


def dataset_folder(config: Config, own: str) -> str:
    """For a file that is the SOURCE, and lies in `own`: the folder that holds all its splits."""
    if storage.is_url(own):
        return own
    paths = [path for paths in config.splits.values() for path in paths]
    start = os.path.abspath(own)
    places = [os.path.normpath(os.path.join(start, path)) for path in paths]
    # The labels lie beside 'images', and a list's paths start at its folder.
    tops = [
        re.split(
            r"[/\\]images(?=[/\\]|$)(?!.*[/\\]images\b)",
            place if os.path.isdir(place) else os.path.dirname(place),
        )[0]
        for place in places
        if os.path.exists(place)
    ]
    if not tops or os.path.commonpath([start, *tops]) == start:
        return own
    top = os.path.commonpath(tops)
    if any(os.path.relpath(one, top).count(os.sep) >= _FARTHEST for one in tops):
        raise DataError(
            f"the splits of {config.name} lie far apart: {listed(tops)}",
            advice="Link them into one folder, or give each as SPLIT=SOURCE with --classes.",
        )
    return os.path.dirname(top) if usual_split(os.path.basename(top)) else top

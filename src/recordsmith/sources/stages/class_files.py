"""Reads the file of --classes: a list of names, a manifest, a label map or YOLO's YAML."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from recordsmith import storage
from recordsmith.dataset.manifest import load_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError, UsageError
from recordsmith.schema.class_file import parse_class_file
from recordsmith.schema.label_map import parse_label_map
from recordsmith.sources.context import Context
from recordsmith.sources.rows import ClassNames
from recordsmith.sources.tables.yaml_fields import yaml_fields, yaml_names
from recordsmith.text import nfc

Key = TypeVar("Key", int, str)


def read_classes(
    path: str, context: Context, known: Collection[str], stored: Collection[int] = ()
) -> dict[int, str]:
    """Read the file of --classes. The sources' own names and numbers settle ambiguous lines."""
    if names := context.options.class_list:
        return dict(enumerate(names))
    entry = storage.info(path)
    if entry is None or entry.kind == "folder":
        raise UsageError(f"--classes {path} is not a file")
    if path.endswith(MANIFEST_SUFFIX):
        manifest = load_manifest(path)
        if not manifest.classes:
            raise DataError(f"{path} names no class")
        return {label - manifest.label_offset: name for label, name in manifest.classes.items()}
    text = context.decode(storage.read(path), path)
    if path.lower().endswith((".yaml", ".yml")):
        classes = yaml_names(yaml_fields(text, path).get("names"), path)
    elif path.endswith(".pbtxt") or re.search(r"(?m)^\s*item\s*:?\s*\{", text):
        classes = parse_label_map(text, path, known)
    else:
        return parse_classes(text, path, known, stored)
    classes = {label: nfc(name) for label, name in sorted(classes.items())}
    if not classes:
        raise DataError(f"{path} names no class", advice="Write them as names: [cat, dog]")
    if twice := [name for name, count in Counter(classes.values()).items() if count > 1]:
        raise DataError(f"{path} gives '{twice[0]}' two ids", advice="Rename one of them.")
    return classes


def listed_names(context: Context) -> set[str]:
    """Return the names in the file of --classes, if there is one."""
    path = context.options.classes_origin
    return set(read_classes(path, context, ()).values()) if path else set()


def parse_classes(
    text: str, where: str, known: Collection[str] = (), stored: Collection[int] = ()
) -> dict[int, str]:
    """Parse a list of names, and refuse a name that is listed twice."""
    rows = parse_class_file(nfc(text), where, known, stored)
    first: dict[str, int] = {}
    for line, _, name in sorted(rows):
        if first.setdefault(name, line) != line:
            raise DataError(f"{where}, line {line}: '{name}' is already on line {first[name]}")
    if not rows:
        raise DataError(f"{where} names no class", advice="Write one name on each line.")
    return {row.label: row.name for row in rows}


def with_ids_last(classes: dict[int, str]) -> dict[int, str]:
    """Read names such as 'cat,7' as keras-retinanet means them, if all have that form."""
    rows = [re.fullmatch(r"(.+?) *, *([0-9]{1,9})", line) for line in classes.values()]
    numbered = dict(sorted((int(row[2]), row[1]) for row in rows if row))
    return numbered if len({*numbered.values()}) == len(rows) else classes


def told_apart(names: dict[Key, str], context: Context) -> dict[Key, str]:
    """Add its number to a name that a source gives twice, as ImageNet does with 'crane'."""
    numbers: dict[str, Key] = {}
    for number, name in names.items():
        if numbers.setdefault(name, number) != number:
            numbers[f"{name} ({number})"] = number
            context.warn(f"two classes are called '{name}', so one is now '{name} ({number})'")
    return {number: name for name, number in numbers.items()}


def stated_classes(names: Mapping[str, Sequence[str]], context: Context) -> ClassNames | None:
    """Return the classes on which some files must agree. `names` has the list of each file."""
    if not names:
        return None
    (first, classes), *others = names.items()
    if differing := [where for where, other in others if other != classes]:
        raise DataError(
            f"{first} and {differing[0]} name their classes differently",
            advice="Give each as a SOURCE of its own, which joins the classes by name.",
        )
    return ClassNames(names=told_apart(dict(enumerate(classes)), context))

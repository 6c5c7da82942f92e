"""The one label table of a dataset."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.manifest import load_manifest
from recordsmith.dataset.naming import MANIFEST_SUFFIX
from recordsmith.errors import DataError, UsageError
from recordsmith.schema.class_file import parse_class_file
from recordsmith.schema.label_map import parse_label_map
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.yaml_fields import yaml_fields, yaml_names
from recordsmith.text import listed


class LabelTable(NamedTuple):
    classes: dict[int, str]
    warnings: tuple[str, ...] = ()

    @property
    def labels(self) -> dict[str, int]:
        return {name: label for label, name in self.classes.items()}


def nfc(name: str) -> str:
    """macOS stores 'é' as 'e' and an accent."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def label_table(by_split: Mapping[str, Collection[str]], options: SourceOptions) -> LabelTable:
    """From the class names, already composed, that each split has."""
    names = {name for split in by_split.values() for name in split}
    refuse_coarse(options)
    if options.classes:
        return _listed_table(names, options.classes, options)
    check_spelling(by_split)
    if not all(re.fullmatch("[0-9]+", name) for name in names):
        return LabelTable(dict(enumerate(sorted(names))))
    return _numbered_table(names, options.labels)


def refuse_coarse(options: SourceOptions) -> None:
    if options.labels == "coarse":
        raise UsageError("--labels coarse applies to CIFAR-100 only")


def relabelled(
    stored: Numbers, own: dict[int, str] | None, options: SourceOptions, where: str
) -> tuple[Numbers, LabelTable]:
    """The labels and their table, for formats that store numbers and perhaps their `own` names.

    A file of --classes with those same names puts them in its order. Any other names the numbers.
    """
    present, own = sorted(set(stored.tolist())), own or {}
    known = set(own.values() or map(str, present))
    given = read_classes(options.classes, options, known, present) if options.classes else {}
    if given and not {own.get(n, str(n)) for n in present} <= set(given.values()):
        _check_same_order(own, given, str(options.classes))
        own, given = given, {}  # Other words for the same numbers, and not a new order.
    if own and (unnamed := set(present) - set(own)):
        raise DataError(
            f"{where} holds label {max(unnamed)}, but only {len(own)} classes have a name",
            advice="Check the file of class names, and that --source-format is the right one.",
        )
    if own and not given:
        return stored, LabelTable(own)
    words = [own.get(number, str(number)) for number in present]
    table = LabelTable(given) if given else _numbered_table(words, options.labels)
    labels = table.labels
    new = np.array([labels[word] for word in words], np.int64)
    return new[np.searchsorted(present, stored)], table


def _check_same_order(own: dict[int, str], given: dict[int, str], path: str) -> None:
    """A new order with one name misspelt must not pass for new names."""
    places = {name.casefold(): label for label, name in given.items()}
    if any(places.get(name.casefold(), label) != label for label, name in own.items()):
        raise not_listed(path, set(own.values()) - set(given.values()))


def read_classes(
    path: str, options: SourceOptions, known: Collection[str], stored: Collection[int] = ()
) -> dict[int, str]:
    entry = storage.info(path)
    if entry is None or entry.kind == "folder":
        raise UsageError(f"--classes {path} is not a file")
    if path.endswith(MANIFEST_SUFFIX):
        manifest = load_manifest(path)
        if not manifest.classes:
            raise DataError(f"{path} names no class")
        return {label - manifest.label_offset: name for label, name in manifest.classes.items()}
    text = options.texts.decode(storage.read(path), path)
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


def from_one(classes: dict[int, str], used: Collection[str]) -> dict[int, str]:
    """For boxes, where label 0 is the background's. A list may have that as its first line."""
    if 0 in classes and classes[0].strip("_").lower() == "background" and classes[0] not in used:
        return {label: name for label, name in classes.items() if label}
    shift = 1 if 0 in classes else 0
    return {label + shift: name for label, name in classes.items()}


def listed_names(options: SourceOptions) -> set[str]:
    """Those in the file of --classes, if there is one."""
    return set(read_classes(options.classes, options, ()).values()) if options.classes else set()


def parse_classes(
    text: str, where: str, known: Collection[str] = (), stored: Collection[int] = ()
) -> dict[int, str]:
    """A class file as a label table, in which a name must tell its label."""
    rows = parse_class_file(nfc(text), where, known, stored)
    first: dict[str, int] = {}
    for line, _, name in sorted(rows):
        if first.setdefault(name, line) != line:
            raise DataError(f"{where}, line {line}: '{name}' is already on line {first[name]}")
    if not rows:
        raise DataError(f"{where} names no class", advice="Write one name on each line.")
    return {row.label: row.name for row in rows}


def not_listed(path: str, names: Collection[str]) -> DataError:
    return DataError(
        f"{path} does not list these classes: {listed(sorted(names), 10)}",
        advice="Give --classes a file with its classes in their order and then these, one a line."
        if path.endswith(MANIFEST_SUFFIX)
        else "Add them, one on each line and spelled exactly so.",
    )


def _listed_table(names: set[str], path: str, options: SourceOptions) -> LabelTable:
    classes = read_classes(path, options, names)
    if unknown := names - set(classes.values()):
        raise not_listed(path, unknown)
    if 0 not in classes or classes[0] in names:
        return LabelTable(classes)
    return LabelTable(classes, (title_warning(classes[0], path),))


def title_warning(name: str, path: str) -> str:
    return (
        f"'{name}', first in {path}, has no images but takes label 0. "
        "If it is a title, remove it, or put a line 'class' under it"
    )


def _numbered_table(names: Collection[str], mode: str) -> LabelTable:
    numbered: dict[int, str] = {}
    for name in sorted(names, key=lambda name: (int(name), name)):
        if numbered.setdefault(int(name), name) != name:
            raise DataError(
                f"the classes '{numbered[int(name)]}' and '{name}' are the same number",
                advice="Merge or rename them.",
            )
    if mode == "index":
        return LabelTable(dict(enumerate(numbered.values())))
    if max(numbered, default=0) >= 2**63:
        raise DataError(f"class {max(numbered)} is too large a label", advice="Use --labels index.")
    if list(numbered) == list(range(len(numbered))):
        return LabelTable(numbered)
    warning = (
        f"the classes keep their numbers ({listed(numbered, 6)}), which leave a gap: a model needs "
        f"{max(numbered) + 1:,} outputs for {len(numbered):,} classes. --labels index counts from 0"
    )
    return LabelTable(numbered, (warning,))


def check_spelling(by_split: Mapping[str, Collection[str]]) -> None:
    """'A' beside 'a' within one split is meant; 'Cat' in one and 'cat' in another is a slip."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for split, names in by_split.items():
        for name in sorted(names):
            spellings[name.strip().casefold()].setdefault(name, split)
    for found in spellings.values():
        if len(found) > 1 and not any(set(found) <= set(names) for names in by_split.values()):
            places = " and ".join(f"'{name}' in {split}" for name, split in found.items())
            raise DataError(
                f"the classes {places} differ only in case or spaces",
                advice="Spell them alike; or, if they are different, list both in --classes FILE.",
            )

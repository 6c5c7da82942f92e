"""The one label table of a dataset."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import listed

_HEADERS = r"(class|label|category)?[ _]?(names?)?|classes|labels|categories"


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
    if options.labels == "coarse":
        raise UsageError("--labels coarse applies to CIFAR-100 only")
    if options.classes:
        return _listed_table(names, options.classes, options)
    _check_spelling(by_split)
    if not all(re.fullmatch("[0-9]+", name) for name in names):
        return LabelTable(dict(enumerate(sorted(names))))
    return _numbered_table(names, options.labels)


def relabelled(
    stored: Numbers, names: Sequence[str] | None, options: SourceOptions, where: str
) -> tuple[Numbers, LabelTable]:
    """For formats that store numbers, and perhaps a list of their names."""
    present = sorted(set(stored.tolist()))
    own = list(names) if names else None
    known = set(own or map(str, present))
    given = _read_classes(options.classes, known, options) if options.classes else None
    if given and not all((own[n] if own and n < len(own) else str(n)) in given for n in present):
        _check_same_order(own or [], given, str(options.classes))
        own, given = given, None  # Other words for the same numbers, and not a new order.
    if own and present and present[-1] >= len(own):
        raise DataError(
            f"{where} holds label {present[-1]}, but only {len(own)} classes have a name",
            advice="Check the file of class names, and that --source-format is the right one.",
        )
    if own and not given:
        return stored, LabelTable(dict(enumerate(own)))
    words = [own[number] if own else str(number) for number in present]
    table = LabelTable(dict(enumerate(given))) if given else _numbered_table(words, options.labels)
    labels = table.labels
    return np.array([labels[w] for w in words], np.int64)[np.searchsorted(present, stored)], table


def _check_same_order(own: list[str], given: list[str], path: str) -> None:
    """A new order with one name misspelt must not pass for new names."""
    places = {name.casefold(): label for label, name in enumerate(given)}
    if any(places.get(name.casefold(), label) != label for label, name in enumerate(own)):
        raise _not_listed(path, set(own) - set(given))


def _read_classes(path: str, known: Collection[str], options: SourceOptions) -> list[str]:
    """Without a header, and the title above that. No name among the `known` is taken for one."""
    entry = storage.info(path)
    if entry is None or entry.kind == "folder":
        raise UsageError(f"--classes {path} is not a file")
    names = parse_names(storage.read(path), path, options)
    # A padded or no-break space, on either side, cannot be seen and makes no other class.
    unlisted = {tuple(name.split()): name for name in sorted(set(known) - set(names))}
    names = [name if name in known else unlisted.pop(tuple(name.split()), name) for name in names]
    leading = next((n for n, name in enumerate(names) if name in known), min(3, len(names) - 1))
    headers = [n for n in range(leading) if re.fullmatch(_HEADERS, names[n].lower())]
    return names[headers[-1] + 1 :] if headers else names


def _not_listed(path: str, names: Collection[str]) -> DataError:
    return DataError(
        f"{path} does not list these classes: {listed(sorted(names), 10)}",
        advice="Add them, one on each line and spelled exactly so.",
    )


def parse_names(content: bytes, where: str, options: SourceOptions) -> list[str]:
    lines = [_cell(line) for line in re.split(r"\r\n|\r|\n", options.texts.decode(content, where))]
    first: dict[str, int] = {}
    for number, name in enumerate(lines, 1):
        if name and first.setdefault(name, number) != number:
            raise DataError(f"{where}, line {number}: '{name}' is already on line {first[name]}")
    if not first:
        raise DataError(f"{where} names no class", advice="Write one name on each line.")
    return list(first)


def _cell(line: str) -> str:
    """A spreadsheet pads a single column with separators, and quotes some cells."""
    cell = re.sub(r"^[\s,;]+|[\s,;]+$", "", line)
    if len(cell) >= 2 and cell[0] == cell[-1] == '"':
        cell = cell[1:-1].replace('""', '"').strip()
    return "" if re.fullmatch("sep=.?", cell) else nfc(cell)


def _listed_table(names: set[str], path: str, options: SourceOptions) -> LabelTable:
    classes = _read_classes(path, names, options)
    if unknown := names - set(classes):
        raise _not_listed(path, unknown)
    warning = (
        f"'{classes[0]}', first in {path}, has no images but takes label 0. "
        "If it is a title, remove it, or put a line 'class' under it"
    )
    return LabelTable(dict(enumerate(classes)), (warning,) * (classes[0] not in names))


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


def _check_spelling(by_split: Mapping[str, Collection[str]]) -> None:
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

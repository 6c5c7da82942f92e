"""Reads the layout file, in which `unpack` records what the names of its files cannot say."""

import json
import posixpath
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from recordsmith.dataset.naming import LAYOUT_NAME, is_split_name
from recordsmith.errors import DataError
from recordsmith.sources.paths import folder_of
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Node
from recordsmith.storage import Entry
from recordsmith.text import nfc, to_bytes


class DeclaredClasses(NamedTuple):
    where: str
    classes: dict[int, str]
    names: dict[str, str]
    """This gives the class of each folder."""
    has_splits: bool


def declared_classes(tree: Tree, top: Node) -> DeclaredClasses | None:
    file = next((entry for entry in top.others if entry.name == top.path + LAYOUT_NAME), None)
    if file is None:
        return None
    where = tree.shown(file.name)
    try:
        document = json.loads(tree.reader.read([file])[0])
        if "classes" not in document and document.keys() & {"splits", "names"}:
            return None  # It is for boxes or masks.
        classes = {int(row["label"]): str(row["name"]) for row in document["classes"]}
        names = {nfc(row["folder"]): str(row["name"]) for row in document["classes"]}
        return DeclaredClasses(where, classes, names, bool(document["split_folders"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(f"{where} is damaged", advice="Delete it.") from error


def declared_splits(tree: Tree, files: list[Entry]) -> dict[str, str]:
    """Return the split of each file or folder that a layout file among `files` names."""
    return _declared(tree, files, "splits", is_split_name)


def declared_names(tree: Tree, files: list[Entry]) -> dict[str, str]:
    """Return the name that each image had in its record, by the image's path."""
    return _declared(tree, files, "names", lambda name: bool(to_bytes(name)))


def _declared(
    tree: Tree, files: list[Entry], key: str, is_sound: Callable[[str], bool]
) -> dict[str, str]:
    def table(file: Entry, content: bytes) -> dict[str, str]:
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            values: dict[str, str] = json.loads(content).get(key, {})
            if all(map(is_sound, values.values())):
                return values
        raise DataError(f"{tree.shown(file.name)} is damaged", advice="Delete it.")

    layouts = [file for file in files if posixpath.basename(file.name) == LAYOUT_NAME]
    return {
        folder_of(file.name) + path: value
        for file, content in zip(layouts, tree.reader.read(layouts), strict=True)
        for path, value in table(file, content).items()
    }

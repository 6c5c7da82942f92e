"""What `unpack` wrote down beside boxes or masks, where the names of the files would not tell."""

import json
import posixpath
from collections.abc import Callable
from contextlib import suppress

from recordsmith.dataset.naming import LAYOUT_NAME, is_split_name
from recordsmith.errors import DataError
from recordsmith.sources.paths import folder_of
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import to_bytes


def declared_splits(tree: Tree, files: list[Entry]) -> dict[str, str]:
    """The split of each file or folder that a layout file among `files` names, by its path."""
    return _declared(tree, files, "splits", is_split_name)


def declared_names(tree: Tree, files: list[Entry]) -> dict[str, str]:
    """What the record of an image was called, by the image's path."""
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

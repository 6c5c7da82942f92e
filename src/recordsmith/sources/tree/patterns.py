"""Lists the files that a glob names, as a tree. Braces work as in the shell: {000..009}, {a,b}."""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.sources.tree.files import Tree, folder_tree
from recordsmith.storage import Entry
from recordsmith.text import from_os_name

_BRACES = re.compile(r"\{(?:([0-9]{1,18})\.\.([0-9]{1,18})|([^{}]*,[^{}]*))\}")
_WILDCARD = re.compile(r"[*?[]")
_DEEPEST = 20
"""`**` ends at this depth, in case a link loops."""


def matching_tree(location: str) -> Tree | None:
    """Return the tree of a pattern's files, or None if it matches none or is an existing path."""
    folder = location.partition("?")[0] if storage.is_web(location) else location
    query, parts = location.removeprefix(folder), list[str]()
    while _is_pattern(folder) and not storage.info(folder):
        above, name = storage.split(folder)
        if above == folder:
            break
        folder = above
        parts.insert(0, from_os_name(name))
    if not parts:
        return None
    tree, pattern = folder_tree(folder + query or "."), "/".join(filter(None, parts))
    folders: dict[str, dict[str, Entry]] = defaultdict(dict)
    for one in _expanded(pattern):
        files = list(_matches(tree, "", one.split("/")))
        if not files and one != pattern:
            raise UsageError(f"{tree.shown(one)} is missing, and {location} names it")
        for path, entry in files:
            while path:
                path, name = posixpath.split(path)
                folders[path][name] = entry._replace(name=name)
                entry = Entry("", "folder")
    if not folders:
        return None
    return tree._replace(children=lambda path: [*folders[path].values()], is_glob=True)


def _is_pattern(location: str) -> bool:
    return bool(_BRACES.search(location) or _has_wildcard(location, location))


def _has_wildcard(text: str, location: str) -> bool:
    """Return whether text has a wildcard. On a web server it never does: '?' begins a query."""
    return not storage.is_web(location) and _WILDCARD.search(text) is not None


def _expanded(pattern: str) -> Iterator[str]:
    braces = _BRACES.search(pattern)
    if braces is None:
        yield pattern
        return
    first, last, choices = braces.groups()
    if choices:
        words: Iterable[str] = choices.split(",")
    else:
        words = (f"{number:0{len(first)}}" for number in range(int(first), int(last) + 1))
    for word in words:
        yield from _expanded(pattern[: braces.start()] + word + pattern[braces.end() :])


def _matches(tree: Tree, folder: str, parts: list[str]) -> Iterator[tuple[str, Entry]]:
    part, *rest = parts
    if not _has_wildcard(part, tree.location):
        path = posixpath.join(folder, part)
        if rest:
            yield from _matches(tree, path, rest)
        elif (file := storage.info(tree.shown(path))) and file.kind == "file":
            yield path, file
        return
    if part == "**":
        yield from _matches(tree, folder, rest or ["*"])
        rest = parts if folder.count("/") < _DEEPEST else []
    for entry in tree.children(folder):
        if fnmatch.fnmatchcase(entry.name, part) and not entry.name.startswith("."):
            path = posixpath.join(folder, entry.name)
            if entry.kind == "folder" and rest:
                yield from _matches(tree, path, rest)
            elif entry.kind != "folder" and not rest:
                yield path, entry

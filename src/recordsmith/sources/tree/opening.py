"""Opens a path or URL as a tree."""

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.sources.tree.files import Tree, folder_tree
from recordsmith.storage import Entry
from recordsmith.text import from_os_name


def require_source(location: str, role: str = "SOURCE") -> Entry:
    entry = storage.info(location) if location else None
    if entry is None or entry.kind not in ("file", "folder"):
        raise UsageError(f"{role} {location} {f'is a {entry.kind}' if entry else 'does not exist'}")
    return entry


def open_tree(
    location: str, scratch: str, max_bytes: int, role: str = "SOURCE", encoding: str | None = None
) -> tuple[Tree, Entry | None]:
    """Return the tree of a folder or an archive, or else a single file and the tree of
    its folder.
    """
    entry = require_source(location, role)
    if entry.kind == "folder":
        return folder_tree(location), None
    from recordsmith.sources.tree.archives import open_archive

    folder, name = storage.split(location)
    tree, file = folder_tree(folder), entry._replace(name=from_os_name(name))
    archive = open_archive(tree, file, scratch, max_bytes, encoding)
    return (archive, None) if archive else (tree, file)

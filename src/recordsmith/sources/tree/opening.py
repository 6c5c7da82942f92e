"""Opens a path or URL as a tree. The members of an archive are never unpacked by name."""

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.sources.tree.files import Reader, Tree, folder_tree, local_file
from recordsmith.storage import Entry
from recordsmith.text import from_os_name


def open_tree(
    location: str, scratch: str, max_bytes: int, role: str = "SOURCE", encoding: str | None = None
) -> tuple[Tree, Entry | None]:
    """Return the tree of a folder or an archive, or a single file with its folder's tree."""
    entry = storage.info(location) if location else None
    if entry is None or entry.kind not in ("file", "folder"):
        raise UsageError(f"{role} {location} {f'is a {entry.kind}' if entry else 'does not exist'}")
    if entry.kind == "folder":
        return folder_tree(location), None

    folder, name = storage.split(location)
    tree, file = folder_tree(folder), entry._replace(name=from_os_name(name))
    archive = open_archive(tree, file, scratch, max_bytes, encoding)
    return (archive, None) if archive else (tree, file)


def open_archive(
    tree: Tree, file: Entry, scratch: str, max_bytes: int, encoding: str | None = None
) -> Tree | None:
    """Return an archive's tree, or None for another file. `encoding` is for a zip's bare names."""
    from recordsmith.sources.tree import tars, zips
    from recordsmith.sources.tree.archive_index import ArchiveIndex, reporting_damage

    location = tree.shown(file.name)
    head = tree.reader.read([file], 512)[0]
    index = ArchiveIndex(location, file.stamp, max_bytes)
    with reporting_damage(location):
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            reader: Reader = zips.list_zip(local_file(tree, file, scratch), index, encoding)
        elif tars.is_tar(head):
            reader = tars.list_tar(local_file(tree, file, scratch), index)
        elif tars.holds_tar(tree.reader, file):
            reader = tars.list_compressed_tar(tree.reader, file, scratch, index)
        else:
            return None
    index.follow_links()
    return Tree(
        location,
        reader,
        index.children,
        is_archive=True,
        repeated=index.repeated,
        guessed_name=index.guessed_name,
    )

"""Opens zip and tar files as trees. Members are read in place, and never unpacked by name."""

from recordsmith.sources.tree.archive_index import ArchiveIndex, reading
from recordsmith.sources.tree.files import Reader, Tree, local_file
from recordsmith.sources.tree.tars import holds_tar, is_tar, list_compressed_tar, list_tar
from recordsmith.sources.tree.zips import list_zip
from recordsmith.storage import Entry


def open_archive(
    tree: Tree, file: Entry, scratch: str, max_bytes: int, encoding: str | None = None
) -> Tree | None:
    """Return an archive's tree, or None for another file. `encoding` is for a zip's bare names."""
    location = tree.shown(file.name)
    head = tree.reader.read([file], 512)[0]
    index = ArchiveIndex(location, file.stamp, max_bytes)
    with reading(location):
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            reader: Reader = list_zip(local_file(tree, file, scratch), index, encoding)
        elif is_tar(head):
            reader = list_tar(local_file(tree, file, scratch), index)
        elif holds_tar(tree.reader, file):
            reader = list_compressed_tar(tree.reader, file, scratch, index)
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

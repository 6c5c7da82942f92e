"""From SOURCE to a listing: telling what kind of input it is, by content."""

import posixpath
from collections.abc import Callable
from dataclasses import replace

from recordsmith import storage
from recordsmith.dataset.textfile import decode_text
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources import cifar, idx
from recordsmith.sources.folders import labelled_classes, read_folders
from recordsmith.sources.layout import LAYOUTS, find_layout
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree import Tree, folder_tree
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_TABLE_EXTENSIONS = (".csv", ".tsv")


def require_source(location: str, role: str = "SOURCE") -> Entry:
    entry = storage.info(location) if location else None
    if entry is None or entry.kind not in ("file", "folder"):
        raise UsageError(f"{role} {location} {f'is a {entry.kind}' if entry else 'does not exist'}")
    return entry


def open_source(location: str, options: SourceOptions) -> Source:
    tree, file = _open_tree(location, options)
    source = _read_file(tree, file, options) if file else _read_tree(tree, options)
    table_options = (
        options.path_column,
        options.label_column,
        options.split_column,
        options.images,
    )
    if source.format != "csv" and any(table_options):
        raise UsageError(
            f"--images and the column options are for label tables; {location} is none"
        )
    if options.stack_channels and source.format not in ("csv", "folders"):
        raise UsageError("--stack-channels is for image files")
    return source


def _open_tree(
    location: str, options: SourceOptions, role: str = "SOURCE"
) -> tuple[Tree, Entry | None]:
    """A folder or an archive; or the folder of a single file, and that file."""
    entry = require_source(location, role)
    if entry.kind == "folder":
        return folder_tree(location), None
    from recordsmith.sources.archives import open_archive

    folder, name = storage.split(location)
    tree, file = folder_tree(folder), entry._replace(name=name)
    archive = open_archive(tree, file, options.scratch, options.max_bytes)
    return (archive, None) if archive else (tree, file)


def _read_file(tree: Tree, file: Entry, options: SourceOptions) -> Source:
    head = tree.reader.read([file], HEAD_BYTES)[0]
    is_named_table = file.name.lower().endswith((*_TABLE_EXTENSIONS, ".txt"))
    is_table = is_named_table or describe(head) == "text" or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    if options.format == "csv" or (options.format == "auto" and is_table and not _is_batch(file)):
        return _read_table(tree, file, options)
    if options.format in ("auto", "idx") and (found := idx.find_idx_files(tree, [file])):
        return idx.read_idx(tree, _with_partner(tree, found[0]), options)
    if options.format in ("auto", *cifar.ROW_BYTES) and cifar.find_batches(tree, [file], options):
        return cifar.read_cifar(tree, [file], options)
    what = describe(head) or "of no known kind"
    raise _not_understood(f"{tree.shown(file.name)} is {what}", options)


def _is_batch(file: Entry) -> bool:
    return file.name.lower().endswith(".bin")


def _with_partner(tree: Tree, one: idx.IdxFile) -> list[idx.IdxFile]:
    files = [entry for entry in sorted(tree.children("")) if entry.kind == "file"]
    alike = [file for file in files if one._replace(file=file).pair_name == one.pair_name]
    others = idx.find_idx_files(tree, alike)
    return [one, *(other for other in others if (len(other.sides) > 1) != (len(one.sides) > 1))]


def _read_tree(tree: Tree, options: SourceOptions) -> Source:
    walk = Walk(tree, options)
    for formats, read in _TREE_READERS:
        if options.format in formats and (source := read(walk)):
            return source
    if walk.root.has_pictures:
        raise _not_understood(f"{tree.location} holds images, but no class folders", options)
    rejected = [f"{name}: {why}" for node in walk.root.all() for name, why in node.rejected]
    examples = f" ({listed(rejected, 3)})" if rejected else ""
    raise _not_understood(f"{tree.location} holds no images{examples}", options)


def _several_classes(walk: Walk) -> Source | None:
    """A tree that is plainly made of class folders, whatever else lies in it."""
    options = walk.options
    if options.format == "auto" and (options.path_column or options.label_column or options.images):
        return None
    layout = find_layout(walk)
    is_plain = len(labelled_classes(layout.groups)) > 1 or layout.classes is not None
    return read_folders(walk, layout) if is_plain else None


def _table_within(walk: Walk) -> Source | None:
    from recordsmith.sources.table_text import find_columns

    files = [f for f in _other_files(walk) if f.name.lower().endswith(_TABLE_EXTENSIONS)]
    depth = min((file.name.count("/") for file in files), default=0)
    files = [file for file in files if file.name.count("/") == depth][:20]
    if walk.options.format == "auto":
        heads = walk.tree.reader.read(files, 1 << 16)
        pairs = zip(files, map(decode_text, heads), strict=True)
        files = [f for f, head in pairs if find_columns(head, walk.options)]
        files = files if walk.root.has_pictures or walk.options.images else []
    if len(files) > 1:
        raise DataError(
            f"{walk.tree.location} holds several label tables: {listed(f.name for f in files)}",
            advice="Give one as SOURCE, with --images for the folder or archive of its images.",
        )
    return _read_table(walk.tree, files[0], walk.options) if files else None


def _idx_within(walk: Walk) -> Source | None:
    found = idx.find_idx_files(walk.tree, _other_files(walk))
    return idx.read_idx(walk.tree, found, walk.options) if found else None


def _cifar_within(walk: Walk) -> Source | None:
    if walk.options.format == "auto" and any(f.has_pictures for f in walk.root.folders):
        return None
    batches = cifar.find_batches(walk.tree, _other_files(walk), walk.options)
    return cifar.read_cifar(walk.tree, batches, walk.options) if batches else None


def _one_class(walk: Walk) -> Source | None:
    layout = find_layout(walk)
    return read_folders(walk, layout) if labelled_classes(layout.groups) else None


# The first that recognises the tree reads it.
_TREE_READERS: tuple[tuple[tuple[str, ...], Callable[[Walk], Source | None]], ...] = (
    (("auto", "folders"), _several_classes),
    (("auto", "csv"), _table_within),
    (("auto", "idx"), _idx_within),
    (("auto", *cifar.ROW_BYTES), _cifar_within),
    (("auto", "folders"), _one_class),
)


def _other_files(walk: Walk) -> list[Entry]:
    return [file for node in walk.root.all() for file in node.others]


def _read_table(tree: Tree, file: Entry, options: SourceOptions) -> Source:
    from recordsmith.sources.table_text import find_columns, no_columns
    from recordsmith.sources.tables import read_table

    where, content = tree.shown(file.name), tree.reader.read([file])[0]
    text = decode_text(content)
    columns = find_columns(text, options)
    if columns is None:
        what = describe(content[:HEAD_BYTES])
        if what not in (None, "text"):
            raise DataError(f"{where} is {what}, not a label table")
        raise no_columns(text, where)
    base = posixpath.join(posixpath.dirname(file.name), "")
    if options.images:
        tree, lone_file = _open_tree(options.images, options, "--images")
        if lone_file:
            raise UsageError(f"--images {options.images} is neither a folder nor an archive")
        base = ""
    source = read_table(text, columns, where, tree, base, options)
    used = [columns.names[n] for n in (columns.path, columns.label, columns.split) if n is not None]
    return replace(source, detail=f"columns {listed(used)}")


def _not_understood(what: str, options: SourceOptions) -> DataError:
    if options.format != "auto":
        return DataError(f"{what}; nothing in it fits --source-format {options.format}")
    return DataError(f"{what}. These layouts are understood:", LAYOUTS)

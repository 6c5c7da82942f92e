"""From SOURCE to a listing: telling what kind of input it is, by content."""

import posixpath
from collections.abc import Callable
from dataclasses import replace

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.formats import cifar, idx
from recordsmith.sources.formats.folder_layout import LAYOUTS, find_layout
from recordsmith.sources.formats.folders import labelled_classes, read_folders
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree, folder_tree
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, listed
from recordsmith.textfile import decode_text

_TABLE_EXTENSIONS = (".csv", ".tsv")
_TABLES_TRIED = 20


def require_source(location: str, role: str = "SOURCE") -> Entry:
    entry = storage.info(location) if location else None
    if entry is None or entry.kind not in ("file", "folder"):
        raise UsageError(f"{role} {location} {f'is a {entry.kind}' if entry else 'does not exist'}")
    return entry


def open_source(location: str, options: SourceOptions) -> Source:
    texts = options.texts
    try:
        tree, file = _open_tree(location, options)
        source = _read_file(tree, file, options) if file else _read_tree(tree, options)
    except DataError as error:  # A garbled table shows as missing columns, files or classes.
        message, details, advice = error.args
        error.args = message, (*details, *texts.doubts), advice
        raise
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
    detail = ", ".join(filter(None, [source.detail, *texts.notes]))
    return replace(source, detail=detail, warnings=(*texts.doubts, *source.warnings))


def _open_tree(
    location: str, options: SourceOptions, role: str = "SOURCE"
) -> tuple[Tree, Entry | None]:
    """A folder or an archive; or the folder of a single file, and that file."""
    entry = require_source(location, role)
    if entry.kind == "folder":
        return folder_tree(location), None
    from recordsmith.sources.tree.archives import open_archive

    folder, name = storage.split(location)
    tree, file = folder_tree(folder), entry._replace(name=from_os_name(name))
    archive = open_archive(tree, file, options.scratch, options.max_bytes)
    return (archive, None) if archive else (tree, file)


def _read_file(tree: Tree, file: Entry, options: SourceOptions) -> Source:
    head = tree.reader.read([file], HEAD_BYTES)[0]
    if options.format == "csv" or (options.format == "auto" and _is_table(file, head)):
        return _read_table(tree, file, options)
    if options.format in ("auto", "idx") and (found := idx.find_idx_files(tree, [file])):
        return idx.read_idx(tree, _with_partner(tree, found[0]), options)
    if options.format in ("auto", *cifar.ROW_BYTES) and cifar.find_batches(tree, [file], options):
        return cifar.read_cifar(tree, [file], options)
    what = describe(head) or "of no known kind"
    raise _not_understood(f"{tree.shown(file.name)} is {what}", options)


def _is_table(file: Entry, head: bytes) -> bool:
    if file.name.lower().endswith((*_TABLE_EXTENSIONS, ".txt")):
        return True
    is_text = describe(head) == "text" or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    return is_text and not cifar.is_binary_batch(file)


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
        names = listed((file.name for file in _table_files(walk)), 3)
        hint = f" (if {names} has their labels, give it as SOURCE)" if names else ""
        raise _not_understood(f"{tree.location} holds images, but no class folders{hint}", options)
    rejected = [f"{name}: {why}" for node in walk.root.all() for name, why in node.rejected]
    contents = rejected or [file.name for file in _other_files(walk)]
    examples = f" ({'' if rejected else 'only '}{listed(contents, 3)})" if contents else ""
    raise _not_understood(f"{tree.location} holds no images{examples}", options)


def _several_classes(walk: Walk) -> Source | None:
    """A tree that is plainly made of class folders, whatever else lies in it."""
    options = walk.options
    if options.format == "auto" and (options.path_column or options.label_column or options.images):
        return None
    layout = find_layout(walk)
    is_plain = len(labelled_classes(layout.groups)) > 1 or layout.classes is not None
    if not is_plain:
        return None
    # Folders such as images_part_1 and images_part_2 look just like classes.
    above = [f for f in _table_files(walk) if f.name.count("/") <= layout.top.path.count("/")]
    if options.format == "auto" and (unused := _label_tables(walk, above)):
        walk.warnings.append(
            f"the labels are the folders' names. To take them from {unused[0].name}, give that as "
            "SOURCE"
        )
    return read_folders(walk, layout)


def _table_files(walk: Walk) -> list[Entry]:
    """The topmost. Kaggle's sample_submission.csv has a table's columns, and made-up labels."""
    files = [f for f in _other_files(walk) if f.name.lower().endswith(_TABLE_EXTENSIONS)]
    files = [f for f in files if "submission" not in posixpath.basename(f.name).lower()]
    depth = min((file.name.count("/") for file in files), default=0)
    return [file for file in files if file.name.count("/") == depth][:_TABLES_TRIED]


def _label_tables(walk: Walk, files: list[Entry]) -> list[Entry]:
    if not files:
        return []
    from recordsmith.sources.formats.table.text import find_columns

    encoding = walk.options.text_encoding
    heads = [decode_text(head, encoding) for head in walk.tree.reader.read(files, 1 << 16)]
    return [f for f, head in zip(files, heads, strict=True) if find_columns(head, walk.options)]


def _table_within(walk: Walk) -> Source | None:
    files, options = _table_files(walk), walk.options
    if options.format == "auto":
        files = _label_tables(walk, files) if walk.root.has_pictures or options.images else []
    if len(files) > 1:
        raise DataError(
            f"{walk.tree.location} holds several label tables: {listed(f.name for f in files)}",
            advice="Give one as SOURCE, with --images for the folder or archive of its images.",
        )
    if not files:
        return None
    from recordsmith.sources.formats.table import UNLISTED

    source = _read_table(walk.tree, files[0], options)
    pictures = sum(len(node.pictures) for node in walk.root.all())
    unlisted = pictures - len(source.items) * (len(options.stack_channels) or 1)
    is_elsewhere = options.images or unlisted <= 0
    return source if is_elsewhere else replace(source, passed_over={UNLISTED: unlisted})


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
    from recordsmith.sources.formats.table import read_table

    where, content = tree.shown(file.name), tree.reader.read([file])[0]
    base = posixpath.join(posixpath.dirname(file.name), "")
    if options.images:
        tree, lone_file = _open_tree(options.images, options, "--images")
        if lone_file:
            raise UsageError(f"--images {options.images} is neither a folder nor an archive")
        base = ""
    return read_table(content, where, tree, base, options)


def _not_understood(what: str, options: SourceOptions) -> DataError:
    if options.format != "auto":
        return DataError(f"{what}; nothing in it fits --source-format {options.format}")
    return DataError(f"{what}. These layouts are understood:", LAYOUTS)

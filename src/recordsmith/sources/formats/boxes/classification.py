"""Tells the sources that have boxes, but are packed by their images' classes unless asked."""

from recordsmith.errors import DataError
from recordsmith.sources.formats.annotated import has_side_files
from recordsmith.sources.formats.box_signs import Signs
from recordsmith.sources.formats.boxes.table_columns import find_box_columns
from recordsmith.sources.formats.folders.layout import find_layout
from recordsmith.sources.formats.folders.names import means_annotations, means_images
from recordsmith.sources.formats.mask_signs import has_masks
from recordsmith.sources.formats.table.column_names import label_places
from recordsmith.sources.formats.table.listings import find_listings
from recordsmith.sources.formats.table.rows import split_lines
from recordsmith.sources.formats.table.search import label_tables
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import Node, Walk
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text


def has_classes(walk: Walk, signs: Signs) -> bool:
    """By class folders, by a table of labels, or as a WebDataset."""
    is_auto = walk.options.format == "auto"
    if is_auto and (_has_class_folders(walk) or has_side_files(walk)):
        return True
    options, tables = walk.options, [*label_tables(walk, walk.tables())]
    with_boxes = [file for file in tables if file in signs.get("csv", ())]
    if len(tables) == len(with_boxes) == 1:
        return is_label_table(walk.tree, tables[0], options)
    others = [file for file in tables if file not in with_boxes]
    # A header such as 'id,class' is that of a label table, until its ids name no images.
    return bool(others) and (
        bool(options.images)
        or any(one.file in others and one.finder for one in find_listings(walk))
    )


def _has_class_folders(walk: Walk) -> bool:
    warnings = [*walk.warnings]
    try:
        groups = find_layout(walk).groups
    except DataError:
        return False
    finally:
        walk.warnings[:] = warnings  # Those of a layout hold only once it is chosen.
    folders = {group.name: group.node for group in groups if group.name and group.node.has_pictures}
    classes = [node for node in folders.values() if _may_be_class(node)]
    # Beside the dataset may lie pictures of a training run, or for a README.
    is_one_dataset = sum(map(_is_dataset, classes)) == 1
    return len(classes) > 1 and not is_one_dataset and not has_masks(walk)


def _is_dataset(node: Node) -> bool:
    """Whether it has a folder of images beside one of annotations."""
    return any(
        any(means_images(f.name) and f.has_pictures for f in inner.folders)
        and any(means_annotations(f.name) and f.is_notes for f in inner.folders)
        for inner in node.all()
    )


def _may_be_class(node: Node) -> bool:
    """VOC2007 beside VOC2012 is none."""
    return not means_images(node.name) and all(f.name != "JPEGImages" for f in node.folders)


def is_label_table(tree: Tree, file: Entry, options: SourceOptions) -> bool:
    """One row for each image, and several classes. The box only says where to crop."""
    text = decode_text(tree.reader.read([file])[0], options.text_encoding)
    columns = find_box_columns(text, options)
    if columns is None or not columns.line:
        return columns is None
    labels = label_places(columns.names, options, columns.path)
    if not labels or (labels[0] in columns.corners and not options.label_column):
        return False
    paths, classes = set(), set()
    for line, row in split_lines(text, columns.separator, tree.shown(file.name)):
        if line > columns.line and row != columns.names:
            path, name = ("".join(row[n : n + 1]) for n in (columns.path, labels[0]))
            if path in paths:
                return False
            paths.add(path)
            classes.add(name)
    return len(classes) > 1

"""Reads COCO's JSON, from one file or from one for each split."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice

from recordsmith.errors import DataError
from recordsmith.sources.annotations import Annotations, box_rows
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles, annotation_files, note_unread
from recordsmith.sources.detect.claims import Claim, Search
from recordsmith.sources.formats.coco.document import Document, read_document
from recordsmith.sources.formats.coco.json_lists import list_items
from recordsmith.sources.rows import ClassNames, NamedImages, Numbering, Rows
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

# Other JSON has 'images' too, so one of COCO's own keys must be there as well.
_BEGINNING = (
    rb'(?s)\W*\{(?=.*"(annotations|categories|images)"\s*:\s*\[)'
    rb'.*"(file_name|coco_url|image_id|supercategory|image_count|skeleton)"'
)
_OWN_KEYS = {"file_name", "coco_url", "image_id"}
_MOST_ITEMS_BEFORE = 200_000


def claims(search: Search) -> Iterator[Claim]:
    found = search.once(annotation_files)
    if found is None:
        return
    if files := found.all_like((".json",), _begins_like_coco, partial(_goes_on_like_coco, found)):
        yield found.claim(files, partial(read, found, files))


def _begins_like_coco(head: bytes) -> bool:
    return re.match(_BEGINNING, head.replace(b"\0", b"")) is not None  # Zeros pad UTF-16.


def _goes_on_like_coco(found: AnnotationFiles, file: Entry, head: bytes) -> bool:
    """Read past whatever comes first, such as licences, to the first image or annotation."""
    with suppress(DataError), found.tree.reader.open(file) as stream:
        for key, item in islice(list_items(stream, head, file.name), _MOST_ITEMS_BEFORE):
            if key in ("images", "annotations"):
                return isinstance(item, dict) and bool(_OWN_KEYS & item.keys())
    return False


def read(found: AnnotationFiles, files: list[Entry], context: Context) -> Rows | None:
    # COCO's own download has captions and keypoints for the same images.
    instances = [f for f in files if posixpath.basename(f.name).lower().startswith("instances")]
    documents = [
        read_document(found.tree, file, found.split_of(file.name), context)
        for file in found.to_read(instances or files)
    ]
    documents = [one for one in documents if one.has_boxes or one.is_unannotated]
    if not (any(one.has_boxes for one in documents) or (documents and context.labels_optional)):
        if found.search.file:
            raise DataError(
                f"{found.tree.shown(files[0].name)} is in COCO's form, but has no boxes",
                advice="If its images are there to be predicted, give it as test=FILE beside the "
                "source for train.",
            )
        return None
    note_unread(files, [one.file for one in documents], context)
    if left_out := sorted({what for one in documents for what in one.left_out}):
        context.describe(f"{' and '.join(left_out)} are left out")
    naming = [found.naming(one.file, len(one.annotations.images)) for one in documents]
    annotations = Annotations.joined([one.annotations for one in documents])
    where = found.tree.shown(documents[0].file.name)
    rows = box_rows("coco", annotations, NamedImages(found.place, naming), where)
    return replace(
        rows,
        column_names=[*dict.fromkeys(key for document in documents for key in document.keys)],
        classes=_classes(documents, set(annotations.classes), context),
        rejected=tuple(row for document in documents for row in document.orphans),
    )


def _classes(documents: Sequence[Document], used: set[str], context: Context) -> ClassNames | None:
    """Number the classes by the first file's ids, keeping label 0 free for the background."""
    rows = [row for document in documents for row in document.categories.items()]
    if not rows or not all(key.removeprefix("-").isdecimal() and len(key) < 10 for key, _ in rows):
        return None
    shift = 1 - min([1, *(int(key) for key, name in rows if name in used)])
    if shift:
        context.warn(
            f"category {1 - shift} has boxes, but labels begin at 1, so each is its id plus {shift}"
        )
    ids = [(int(key) + shift, name) for key, name in rows]
    free, labels, classes = count(max(0, max(ids)[0]) + 1), dict[str, int](), dict[int, str]()
    for label, name in ids:
        if label > 0 and name not in labels:
            labels[name] = next(free) if label in classes else label
            classes[labels[name]] = name
    classes |= zip(free, sorted(used - labels.keys()), strict=False)  # Of files without categories.
    if moved := {name for label, name in ids if labels.get(name, label) != label}:
        context.warn(
            f"the files give other ids to {counted(len(moved), 'class')} ({listed(sorted(moved))})"
            f"; they are joined by name, with the ids of {documents[0].file.name}"
        )
    if unused := {name for _, name in ids} - labels.keys():
        context.describe(f"the category '{min(unused)}' has no boxes, and is no class")
    return ClassNames(Numbering.FIXED, classes)

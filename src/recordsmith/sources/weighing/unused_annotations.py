"""Looks for boxes and masks that lie with a source's images, and that no format has claimed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.masks import looks_like_mask
from recordsmith.sources.paths import image_id, stem_of, without_extension
from recordsmith.sources.rows import Rows
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.storage import Entry

_SAMPLE, _HEAD_BYTES, _DOCUMENT_BYTES = 20, 1 << 14, 8 << 20
_FOUR_NUMBERS = rb"(-?\d+(\.\d*)?[ \t,;]+){3}-?\d"
_BOXES = rb'(?i)%b|<bndbox|bounding box for|"(b?box\w*|points|polygons?|x_?min)"' % _FOUR_NUMBERS
_LABELS = rb"(?i)[\"<]\w*(label|class|categor|annotat|region|box|target|split)"
_FOR_ALL_IMAGES = rb'"(annotations|categories|images)"\s*:\s*\[|<annotations>|<box\s'
_TOOLS = {
    "VIA's JSON": rb'"(shape_attributes|file_attributes|_via_\w+)"\s*:',
    "CVAT's XML": rb"(?s)<annotations>.*<(meta>|image\s|track\s)",
}
_DOCUMENTS, _FILES_TRIED = (".xml", ".json"), 200


class Unread(NamedTuple):
    evidence: str
    sample: Sequence[tuple[Entry, bytes]] = ()
    """These are some of the files and their first bytes, if each image has its own."""


def weigh_annotations(search: Search, rows: Rows, known: Collection[str]) -> None:
    """Weigh the files beside a source without boxes, apart from those that are `known`."""
    assert search.inventory
    context = search.context
    unread = unread_annotations(search, known, has_classes=True)
    is_by_folder = rows.format == "folders"
    if unread and (unread.sample or is_by_folder):
        agrees = unread.sample and all(_names_its_folder(*pair, rows) for pair in unread.sample)
        note = context.warn if agrees else context.doubt
        note(f"{unread.evidence}, which were not used. {FROM_PYTHON}")
    if is_by_folder:
        context.doubt(*_masks_of_one_stem(search, search.inventory))


def unread_annotations(
    search: Search, known: Collection[str] = (), *, has_classes: bool
) -> Unread | None:
    """Find files that annotate the images. Weak signs are enough if the images have no classes."""
    assert search.inventory
    root, files = search.inventory.root, search.inventory.others()
    files = [f for f in files if f.name.lower().endswith((".txt", *_DOCUMENTS))]
    if not (files := [file for file in files if file.name not in known]):
        return None
    if sample := _files_of_boxes(search, [f for f in files if f.size], root.picture_count):
        first, head = sample[0]
        boxes = f"files such as {first.name} seem to hold boxes"
        return Unread(_in_form(first, tool) if (tool := tool_of(head)) else boxes, sample)
    if not has_classes and (name := _named_like_images(files, root)):
        return Unread(f"files such as {name} hold annotations of each image")
    documents = sorted((file for file in files if file.size), key=lambda file: -file.size)
    for file in documents[: 3 if has_classes else _FILES_TRIED]:
        head = search.tree.reader.read([file], _DOCUMENT_BYTES if has_classes else 1 << 16)[0]
        is_sign = not has_classes and (tool_of(head) or re.search(_FOR_ALL_IMAGES, head))
        if is_sign or _labels_many_images(file, head, root):
            return Unread(_in_form(file, tool_of(head)))
    return None


def tool_of(head: bytes) -> str | None:
    """Name the form of a file of annotations that we know, but do not read."""
    return next((name for name, mark in _TOOLS.items() if re.search(mark, head[: 1 << 16])), None)


def _in_form(file: Entry, tool: str | None) -> str:
    return f"{file.name} holds annotations" + (f" in {tool}" if tool else "")


def _named_like_images(files: list[Entry], root: Node) -> str | None:
    """Return one of the files if most images have one of their name."""
    names = {stem_of(file.name): file.name for file in files}
    tried = [*islice(root.picture_names(), _FILES_TRIED)]
    paired = [names[stem] for stem in map(stem_of, tried) if stem in names]
    return paired[0] if 2 * len(paired) > len(tried) else None


def _files_of_boxes(search: Search, files: list[Entry], images: int) -> list[tuple[Entry, bytes]]:
    """Return a sample of the files if there are many, and most have coordinates."""
    if len(files) < 2 or 3 * len(files) < min(images, 10_000):
        return []
    sample = files[:: len(files) // _SAMPLE + 1]
    heads = zip(sample, search.tree.reader.read(sample, _HEAD_BYTES), strict=True)
    found = [(file, head) for file, head in heads if re.search(_BOXES, head.replace(b"\0", b""))]
    return found if 2 * len(found) > len(sample) else []


def _names_its_folder(file: Entry, head: bytes, rows: Rows) -> bool:
    """Return whether each line of boxes begins or ends with the class that the file lies in."""
    classes = {*rows.classes.names.values()} if rows.classes else set()
    own = [name.encode() for name in file.name.split("/") if name in classes and not name.isdigit()]
    lines = filter(None, map(bytes.strip, head.splitlines()))
    return all(line.startswith(tuple(own)) or line.endswith(tuple(own)) for line in lines)


def _labels_many_images(file: Entry, head: bytes, root: Node) -> bool:
    """Return whether a document names a split's worth of images, and labels or boxes."""
    signs = _LABELS if file.name.lower().endswith(_DOCUMENTS) else _BOXES
    if file.size <= 8 * root.picture_count or not re.search(signs, head[: 1 << 16]):
        return False
    paths = islice(root.picture_names(), 0, None, root.picture_count // _SAMPLE + 1)
    names = [path.rpartition("/")[2].encode(errors="replace") for path in paths]
    return sum(name in head for name in names) / len(names) * file.size / len(head) > 1 / 3


def _masks_of_one_stem(search: Search, inventory: Inventory) -> Iterator[str]:
    """Find '17.png' beside '17.jpg', if most pictures come in such pairs and one kind is masks."""
    nodes = [*islice((node for node in inventory.root.all() if node.pictures), _SAMPLE)]
    pairs = [(node, pair) for node in nodes for pair in _of_one_stem(node)]
    if 4 * len(pairs) <= sum(min(len(node.pictures), 2 * _SAMPLE) for node in nodes):
        return
    node, pair = pairs[0]
    for mask in (n for n in pair if looks_like_mask(search, node.pictures.take(np.array([n])))):
        name = node.pictures.names[mask]
        pattern = "*" + name.removeprefix(without_extension(name))
        command = search.context.command(search.tree, "--annotations", pattern)
        yield f"pictures such as {name} look like masks. To use them: {command}"
        return


def _of_one_stem(node: Node) -> list[list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(node.pictures.names[: 2 * _SAMPLE]):
        places[image_id(name)].append(place)
    return [pair for pair in places.values() if len(pair) == 2]

"""Looks for boxes and masks that lie with a source's images, and that no format has claimed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np

from recordsmith.sources.advice import FROM_PYTHON, pack_command
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.masks import looks_like_mask
from recordsmith.sources.paths import image_id, without_extension
from recordsmith.sources.rows import Rows
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.storage import Entry

_SAMPLE, _HEAD_BYTES, _DOCUMENT_BYTES = 20, 1 << 14, 8 << 20
_NUMBER = rb"-?\d+(\.\d*)?"
_BOXES = rb"(?im)(%b[ \t,;]+){3}%b|<bndbox|\"(b?box\w*|points|polygons?|x_?min)\"" % (
    _NUMBER,
    _NUMBER,
)
_LABELS = rb"(?i)[\"<]\w*(label|class|categor|annotat|region|box|target|split)"


def weigh_annotations(search: Search, rows: Rows, known: Collection[str]) -> None:
    """The labels are the names of folders. The `known` files have been weighed already."""
    assert search.inventory
    context = search.context
    files = [f for f in search.inventory.others() if f.size and f.name not in known]
    files = [file for file in files if file.name.lower().endswith((".txt", ".xml", ".json"))]
    if boxes := _files_of_boxes(search, files, len(rows)):
        evidence = f"files such as {boxes[0][0].name} seem to hold boxes, and were not used"
        if all(_names_its_folder(*pair, rows) for pair in boxes):
            context.warn(f"{evidence}. {FROM_PYTHON}")
        else:
            context.doubt(f"{evidence}. {FROM_PYTHON}")
    elif document := _document_of_labels(search, files, rows):
        context.doubt(
            f"{document.name} seems to label most of the images, and was not used. {FROM_PYTHON}"
        )
    context.doubt(*_masks_of_one_stem(search, search.inventory))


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


def _document_of_labels(search: Search, files: list[Entry], rows: Rows) -> Entry | None:
    """Find JSON or XML that has the names of most images, and keys such as 'label'."""
    documents = sorted(
        (f for f in files if not f.name.lower().endswith(".txt")), key=lambda f: -f.size
    )
    paths = rows.paths[:: len(rows) // _SAMPLE + 1]
    names = [path.rpartition("/")[2].encode(errors="replace") for path in paths]
    for file in islice((f for f in documents if f.size > 8 * len(rows)), 3):
        head = search.tree.reader.read([file], _DOCUMENT_BYTES)[0]
        share = sum(name in head for name in names) / len(names) * file.size / len(head)
        if share > 0.5 and re.search(_LABELS, head):
            return file
    return None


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
        command = pack_command(search.tree, [(None, "")], "--annotations", pattern)
        yield f"pictures such as {name} look like masks. To use them: {command}"
        return


def _of_one_stem(node: Node) -> list[list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(node.pictures.names[: 2 * _SAMPLE]):
        places[image_id(name)].append(place)
    return [pair for pair in places.values() if len(pair) == 2]

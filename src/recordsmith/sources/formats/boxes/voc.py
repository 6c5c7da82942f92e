"""Pascal VOC: an XML file for each image."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from xml.etree.ElementTree import Element, ParseError, fromstring

from recordsmith.dataset.naming import TRAIN
from recordsmith.images.geometry import Box
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.boxes.model import (
    NO_BOX,
    Annotation,
    AnnotationSet,
    StatedBox,
    box_around,
    is_set,
    number,
    numbers,
    stated_size,
)
from recordsmith.sources.formats.boxes.pictures import Pictures
from recordsmith.sources.formats.boxes.places import TOO_LARGE, Places, find_images
from recordsmith.sources.formats.boxes.splits import assign_splits, lists_of_splits
from recordsmith.sources.formats.image_lists import (
    ListReader,
)
from recordsmith.sources.paths import common_folder
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text

_DEEPEST = 32
_LEFT_OUT = {
    b"<polygon": "instance masks",
    b"<part>": "the parts of objects",
    b"<keypoints": "keypoints",
}


class _Unreadable(Exception):
    """The message is the reason."""


def read(places: Places, _: list[Entry]) -> AnnotationSet | None:
    files = places.named(".xml")
    found = AnnotationSet("voc", [], places.tree, [])
    left_out: set[str] = set()
    for file, content in places.contents(files):
        if annotation := _annotation(file, content, places, left_out):
            found.annotations.append(annotation)
    if not found.annotations:
        return None
    found.files = [one.origin for one in found.annotations]
    if places.walk is None:
        found.annotations[0].path = found.annotations[0].path or files[0].name[:-4]
        found.tree, found.root = find_images(places, files[0], found.annotations)
    else:
        pictures, found.tree = Pictures(places.walk), places.walk.tree
        pairs = pictures.paired({one.origin: one.path for one in found.annotations})
        for one in found.annotations:
            pictures.attach(one, pairs[one.origin])
        found.root = common_folder(found.files)
        lists = lists_of_splits(places, ListReader(pictures, places.options, found.warnings))
        assign_splits(found, places, lists)
    if left_out:
        found.notes.append(f"{' and '.join(sorted(left_out))} are left out")
    return found


def _annotation(
    file: Entry, content: bytes | None, places: Places, left_out: set[str]
) -> Annotation | None:
    """None for XML of another kind."""
    annotation = Annotation("", file.name, TRAIN)
    try:
        if content is None:
            raise _Unreadable(TOO_LARGE)
        root = _parsed(content, places.options.text_encoding)
    except _Unreadable as error:
        annotation.reject(f"{file.name} {error}")
        return annotation
    if root.tag != "annotation":
        return None
    annotation.path = root.findtext("filename", "").strip().replace("\\", "/")
    if (size := root.find("size")) is not None:
        annotation.size = stated_size(size.findtext("height"), size.findtext("width"))
    objects, lines = [*root.iter("object")], [*_lines_of_objects(content)]
    if len(lines) != len(objects):  # Some are in comments.
        annotation.counted_by, lines = "object", [*range(1, len(objects) + 1)]
    for element, place in zip(objects, lines, strict=True):
        if not (name := element.findtext("name", "").strip()):
            annotation.reject(f"{file.name}, {annotation.counted_by} {place}: <name> is missing")
        elif corners := _corners(element, left_out):
            flags = is_set(element.findtext("difficult")), is_set(element.findtext("truncated"))
            annotation.boxes.append(StatedBox(nfc(name), corners, math.nan, False, *flags, place))
    left_out.update(what for tag, what in _LEFT_OUT.items() if tag in content)
    return annotation


def _parsed(content: bytes, encoding: str | None) -> Element:
    document = decode_text(content, encoding) if encoding else content.lstrip()
    # Entities can swell without bound, or name other files. They are declared in no other way.
    if b"<!ENTITY" in (
        document.encode() if isinstance(document, str) else document.replace(b"\0", b"")
    ):
        raise _Unreadable("declares entities, which are not read; remove its DOCTYPE")
    try:
        root = fromstring(document)
    except (ParseError, ValueError, LookupError) as error:
        advice = "" if content.isascii() else "; if it is not UTF-8, give --text-encoding"
        raise _Unreadable(f"is no XML: {error}{advice}") from None
    level = [root]
    for _ in range(_DEEPEST):
        if not (level := [*filter(len, chain.from_iterable(level))]):
            return root
    raise _Unreadable(f"nests more than {_DEEPEST} elements deep")


def _lines_of_objects(content: bytes) -> Iterator[int]:
    line, start = 1, 0
    for match in re.finditer(rb"<object[\s>/]", content):
        line, start = line + content.count(b"\n", start, match.start()), match.start()
        yield line


def _corners(element: Element, left_out: set[str]) -> Box | None:
    """None for a rotated box."""
    if (box := element.find("bndbox")) is not None:
        if element.find("attributes") is not None and _is_rotated(element):
            left_out.add("the angles of rotated boxes")
        top, left, bottom, right = numbers([*map(box.findtext, ("ymin", "xmin", "ymax", "xmax"))])
        return top, left, bottom, right
    if element.find("robndbox") is not None:
        left_out.add("rotated boxes")
        return None
    if (polygon := element.find("polygon")) is None:
        return NO_BOX
    return box_around([number(e.text) for e in polygon.iter() if re.fullmatch(r"[xy]\d*", e.tag)])


def _is_rotated(element: Element) -> bool:
    """As CVAT says it."""
    return is_set(element.findtext("attributes/attribute[name='rotation']/value"))

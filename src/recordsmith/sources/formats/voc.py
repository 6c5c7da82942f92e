"""Reads Pascal VOC, which has an XML file for each image."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from xml.etree.ElementTree import Element, ParseError, fromstring

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.sources.annotations import (
    NO_BOX,
    TOO_LARGE,
    TURNED,
    UNKNOWN_ANGLE,
    Annotation,
    Annotations,
    StatedBox,
    box_around,
    box_around_turned,
    box_of_centre,
    box_rows,
    contents_of,
    is_angle,
    is_set,
    number,
    numbers,
    settle_units,
    stated_size,
)
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles, annotation_files
from recordsmith.sources.detect.claims import Claim, Search
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import NamedImages, PairedImages, Rows
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.text import nfc
from recordsmith.textfile import decode_text

_DEEPEST = 32
_OBJECT_TAG = re.compile(rb"<object(?=[\s>/])")
_USUAL_FORM = (
    rb"<object> <name>([\w.-]+(?:\x20[\w.-]+)*)</name> (?:<pose>\w*</pose> )?"
    rb"(?:<truncated>([01])</truncated> )?(?:<difficult>([01])</difficult> )?"
    rb"<bndbox> <xmin>N</xmin> <ymin>N</ymin> <xmax>N</xmax> <ymax>N</ymax> </bndbox> </object> "
)
"""LabelImg writes an object so. N stands for a number, and a space for any white space."""
_USUAL_OBJECT = re.compile(
    _USUAL_FORM.replace(b"N", rb"(\d+(?:\.\d+)?)").replace(b" ", rb"[ \t\r\n]*")
)
_LEFT_OUT = {
    b"<polygon": "instance masks",
    b"<part>": "the parts of objects",
    b"<keypoints": "keypoints",
}


class _Unreadable(Exception):
    """An annotation file cannot be read. The message gives the reason."""


def claims(search: Search) -> Iterator[Claim]:
    found = search.once(annotation_files)
    if found and (file := found.first_like((".xml",), _begins_like_voc)):
        yield found.claim([file], partial(read, found))


def _begins_like_voc(head: bytes) -> bool:
    return re.search(rb"<annotation[\s>]", head.replace(b"\0", b"")) is not None


def read(found: AnnotationFiles, context: Context) -> Rows | None:
    files, parser = found.named(".xml"), _Parser(context.options.text_encoding)
    for file, content in contents_of(found.tree.reader, files):
        parser.add_file(file.name, content)
    if not (images := parser.images):
        return None
    if parser.left_out:
        context.describe(f"{' and '.join(sorted(parser.left_out))} are left out")
    annotations = Annotations.of(images, parser.boxes)
    settle_units(annotations, context)
    context.describe(TURNED if any(one.may_overshoot for one in images) else "")
    where, pictures = found.tree.shown(images[0].origin), found.place.inventory
    if pictures is None:  # One XML file is the SOURCE.
        images[0].path = images[0].path or files[0].name[:-4]
        named = NamedImages(found.place, [found.naming(files[0], 1)])
        return box_rows("voc", annotations, named, where)
    origins = [image.origin for image in images]
    root, given = common_folder(origins), found.given_images(origins)
    paired = PairedImages(found.place, root, found.folder_split, given, found.is_shared)
    lists = found.standard_lists(ImageIndex(pictures.root.every_picture()), context)
    return replace(box_rows("voc", annotations, paired, where), lists=lists)


class _Parser:
    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self.images, self.boxes, self.left_out = list[Annotation](), list[StatedBox](), set[str]()

    def add_file(self, name: str, content: bytes | None) -> None:
        """Add a file's image and boxes, unless it is XML of another kind."""
        image = Annotation("", name, TRAIN)
        try:
            if content is None:
                raise _Unreadable(TOO_LARGE)
            root, usual = _parsed_in_parts(content, self._encoding)
        except _Unreadable as error:
            image.reject(f"{name} {error}")
        else:
            if root.tag != "annotation":
                return
            image.path = root.findtext("filename", "").strip().replace("\\", "/")
            if (size := root.find("size")) is not None:
                image.size = stated_size(size.findtext("height"), size.findtext("width"))
            if usual:
                self._add_usual_objects(usual, content)
            else:
                self._add_objects(image, root, content)
            self.left_out.update(what for tag, what in _LEFT_OUT.items() if tag in content)
        self.images.append(image)

    def _add_usual_objects(self, objects: list[re.Match[bytes]], content: bytes) -> None:
        line, start, owner = 1, 0, len(self.images)
        for match in objects:
            line, start = line + content.count(b"\n", start, match.start()), match.start()
            name, truncated, difficult, left, top, right, bottom = match.groups()
            corners = _with_one_pixel((float(top), float(left), float(bottom), float(right)))
            flags = False, difficult == b"1", truncated == b"1"
            self.boxes.append((owner, name.decode(), corners, line, flags))

    def _add_objects(self, image: Annotation, root: Element, content: bytes) -> None:
        objects, lines = [*root.iter("object")], _lines_of_objects(content)
        if len(lines) != len(objects):  # Some are in comments.
            image.counted_by, lines = "object", [*range(1, len(objects) + 1)]
        where, may_have_angles = f"{image.origin}, {image.counted_by}", b"<angle" in content
        for element, place in zip(objects, lines, strict=True):
            if is_set(element.findtext("deleted")):  # LabelMe keeps them in the file.
                self.left_out.add("deleted objects")
            elif not (name := element.findtext("name", "").strip()):
                image.reject(f"{where} {place}: <name> is missing")
            elif may_have_angles and is_angle(element.findtext("bndbox/angle")):
                raise DataError(f"{where} {place}: the box has an angle", advice=UNKNOWN_ANGLE)
            else:
                corners, degrees = _corners(element)
                if degrees:
                    corners, image.may_overshoot = box_around_turned(corners, degrees), True
                difficult, truncated = element.findtext("difficult"), element.findtext("truncated")
                flags = False, is_set(difficult), is_set(truncated)
                self.boxes.append((len(self.images), nfc(name), corners, place, flags))


def _parsed_in_parts(content: bytes, encoding: str | None) -> tuple[Element, list[re.Match[bytes]]]:
    """Parse a file. If its objects are all usual and come last, match them and parse the rest.

    That takes less than half the time of building their elements.
    """
    start = end = content.find(b"<object")
    objects = []
    while start >= 0 and (match := _USUAL_OBJECT.match(content, end)):
        objects.append(match)
        end = match.end()
    is_usual = objects and content[end:].rstrip() == b"</annotation>"
    if is_usual and encoding is None and b"<!DOCTYPE" not in content:
        with suppress(_Unreadable):  # The whole file gives the right line for the message.
            return _parsed(content[:start] + content[end:], None), objects
    return _parsed(content, encoding), []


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


def _lines_of_objects(content: bytes) -> list[int]:
    before_each = _OBJECT_TAG.split(content)[:-1]
    return [*accumulate((part.count(b"\n") for part in before_each), initial=1)][1:]


def _corners(element: Element) -> tuple[Box, float]:
    """Return an object's box, and the degrees by which it is turned about its centre."""
    if (box := element.find("bndbox")) is not None:
        top, left, bottom, right = numbers([*map(box.findtext, ("ymin", "xmin", "ymax", "xmax"))])
        return _with_one_pixel((top, left, bottom, right)), _cvat_rotation(element)
    if (box := element.find("robndbox")) is not None:  # roLabelImg writes these, in radians.
        x, y, width, height, angle = numbers([*map(box.findtext, ("cx", "cy", "w", "h", "angle"))])
        return box_of_centre(x, y, width, height), math.degrees(angle)
    if (polygon := element.find("polygon")) is None:
        return NO_BOX, 0
    points = [number(e.text) for e in polygon.iter() if re.fullmatch(r"[xy]\d*", e.tag)]
    return box_around(points), 0


def _with_one_pixel(box: Box) -> Box:
    """Widen an empty side to one pixel, since VOC counts from 1 and includes both ends."""
    top, left, bottom, right = box
    if (top != bottom and left != right) or max(box) < 2:  # Small numbers may be fractions.
        return box
    return top - (top == bottom >= 1), left - (left == right >= 1), bottom, right


def _cvat_rotation(element: Element) -> float:
    if element.find("attributes") is None:  # A plain tag is found much faster than a path.
        return 0
    return number(element.findtext("attributes/attribute[name='rotation']/value") or 0)

"""Reads the lines of YOLO's label files: a class's number, and then a box or a polygon."""

from collections import Counter
from functools import cache

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.sources.annotations import (
    NO_BOX,
    NO_FLAGS,
    TOO_LARGE,
    Annotation,
    Annotations,
    StatedBox,
    box_around,
    box_of_centre,
    number,
    numbers,
)
from recordsmith.sources.formats.yolo.names import NameFiles
from recordsmith.sources.paths import folder_of
from recordsmith.text import shortened
from recordsmith.textfile import decode_text

_POLYGONS = "polygons and rotated boxes are packed as the boxes around them"
_KEYPOINTS = "keypoints are left out"
_SCORES = "the scores after the boxes are left out"
_SLACK = 0.02
_FEW = 5


class Lines:
    """Turns lines into boxes, and counts the signs that they mean something else."""

    def __init__(self, names: NameFiles, *, has_keypoints: bool) -> None:
        self._names, self._has_keypoints = names, has_keypoints
        self.notes: dict[str, None] = {}
        self._lengths = Counter[int]()
        self._overshooting = self._with_visibilities = self._with_inner_points = 0
        self._images, self._boxes = list[Annotation](), list[StatedBox]()
        self._class_of = cache(self._class)

    def add_file(self, name: str, content: bytes | None) -> None:
        image = Annotation("", name, TRAIN, in_pixels=False, may_overshoot=True)
        owner, folder = len(self._images), folder_of(name)
        self._images.append(image)
        if content is None:
            image.reject(f"{name} {TOO_LARGE}")
            return
        self._names.of_folder(folder)  # Its classes count even if it has no boxes.
        text = decode_text(content, "ascii" if content.isascii() else None)
        for line, words in enumerate(map(str.split, text.splitlines()), 1):
            if not words or words[0][0] == "#":
                continue
            (class_name, fault), values = self._class_of(folder, words[0]), numbers(words[1:])
            if not fault and len(values) == 5 and (values[4] < 0 or values[4] > 1):
                fault = (
                    f"{values[4]:g} after the box is no score. If it is an angle, write the four "
                    "corners instead; otherwise remove it"
                )
            if fault:
                image.reject(f"{name}, line {line}: {fault}")
            else:
                self._boxes.append((owner, class_name, self._corners(values), line, NO_FLAGS))

    def annotations(self) -> Annotations:
        return Annotations.of(self._images, self._boxes)

    def took_keypoints_for_polygons(self) -> bool:
        """Return whether the lines as a whole show that keypoints were misread as polygons."""
        are_alike = len(self._lengths) == 1 and self._with_visibilities == self._lengths.total()
        return _POLYGONS in self.notes and (_KEYPOINTS in self.notes or are_alike)

    def refuse_possible_keypoints(self, where: str) -> None:
        """Refuse lines that could be polygons or keypoints. Only a YAML file tells which."""
        if len(self._lengths) == 1 and self._with_inner_points > 0.8 * self._lengths.total():
            further = next(iter(self._lengths)) - 4
            shape = [further // 3, 3] if further % 2 else [further // 2, 2]
            raise DataError(
                f"{where}: its lines could be polygons, or boxes with keypoints",
                advice="Put a data.yaml there with the classes, as in 'names: [cat, dog]'. For "
                f"keypoints, add the line 'kpt_shape: {shape}'.",
            )

    def doubts(self) -> list[str]:
        total = self._lengths.total()
        if self._overshooting < _FEW or 2 * self._overshooting <= total:
            return []
        return [
            f"{self._overshooting:,} of {total:,} boxes reach outside their images, so the numbers "
            "may be corners. YOLO's are the centre and the size"
        ]

    def _class(self, folder: str, word: str) -> tuple[str, str]:
        """Return the class that a line's first word means, or else the fault of that word."""
        key, (names_file, classes) = number(word), self._names.of_folder(folder)
        if not (0 <= key < 1e9 and key.is_integer()):
            return "", f"'{shortened(word, 20)}' is no number of a class"
        if classes and key not in classes:
            return "", f"{names_file} has no class {int(key)}"
        return classes.get(int(key)) or str(int(key)), ""

    def _corners(self, values: list[float]) -> Box:
        if len(values) < 4:
            return NO_BOX
        self._lengths[len(values)] += 1
        box = box_of_centre(*values[:4])
        is_inside = min(box) >= -_SLACK and max(box) <= 1 + _SLACK
        if len(values) == 5:
            self.notes[_SCORES] = None
        elif len(values) > 5 and (self._has_keypoints or _are_keypoints(values[4:])):
            self.notes[_KEYPOINTS] = None
        elif len(values) > 5:
            self.notes[_POLYGONS] = None
            self._with_visibilities += _may_have_visibilities(values[4:])
            self._with_inner_points += is_inside and _lie_within(values[4:], box)
            return box_around(values)
        self._overshooting += not is_inside and max(values[:4]) <= 1
        return box


def _may_have_visibilities(values: list[float]) -> bool:
    """Return whether the values could be keypoints: x, y and a visibility of 0, 1 or 2."""
    return len(values) % 3 == 0 and {*values[2::3]} <= {0, 1, 2}


def _are_keypoints(values: list[float]) -> bool:
    """Return whether the values must be keypoints, since no polygon has a 2 or an odd length."""
    return _may_have_visibilities(values) and (2 in values[2::3] or len(values) % 2 == 1)


def _lie_within(values: list[float], box: Box) -> bool:
    """Return whether most points are in the box. One that is not labelled has no place above 0."""
    top, left, bottom, right = box
    for step in (n for n in (2, 3) if len(values) % n == 0):
        points = [*zip(values[::step], values[1::step], strict=True)]
        inside = sum(
            max(x, y) <= 0 or max(left - x, x - right, top - y, y - bottom) <= _SLACK
            for x, y in points
        )
        if 2 * inside > len(points):
            return True
    return False

"""Collects the names, cells and annotations of samples, and sends their pixels to the spool."""

import os
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import UsageError
from recordsmith.images.identify import has_picture_extension, picture_format
from recordsmith.images.types import Array, BadImage
from recordsmith.options import DETECTION, SEGMENTATION
from recordsmith.sources.context import Context
from recordsmith.sources.formats.samples import targets
from recordsmith.sources.formats.samples.pictures import (
    Picture,
    is_from_pillow,
    kind_of,
    read_image,
    read_mask,
)
from recordsmith.sources.formats.samples.spooling import NO_FILE, Facts, Spool
from recordsmith.sources.items.samples import PixelForm
from recordsmith.sources.paths import without_root
from recordsmith.sources.tables.columns import is_wanted, may_hold_labels
from recordsmith.text import listed

TARGET_KEYS = ("label", "labels", "target")
_SEQUENCES = (tuple, list)
_SAMPLE = "a pair (image, target) or a dict with the key 'image'"


@dataclass(frozen=True)
class Samples:
    """An iterable of samples, with what is known of the dataset that it came from."""

    values: Iterable[Any] = field(repr=False)
    count: int | None = None
    split: str = TRAIN
    image_key: str = "image"
    classes: Mapping[int, str] = field(default_factory=dict)
    column_classes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    """These columns have names for their numbers, as from Hugging Face's ClassLabel."""
    target_names: tuple[str, ...] = ()
    """The samples hold numbers to predict, which have these names."""
    ignores_white: bool = False
    """255 in a mask is ignored even if the only other value is 0."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """These options of `pack` keep the images as they are."""
    write_table: Callable[[str], object] | None = None
    """The object is a label table, which this writes as CSV. It then has no `values`."""


class Collector:
    """Keeps a few numbers and cells of each sample. A bad sample has its row too."""

    def __init__(self, samples: Samples, spool: Spool, context: Context) -> None:
        self._samples, self._spool, self._options = samples, spool, context.options
        self._image_key = context.options.path_column or samples.image_key
        self.names: list[str] = []
        self.faults: dict[int, str] = {}
        self.images, self.forms = array("q"), array("q")
        self.masks: dict[int, Facts] = {}
        self.boxes: dict[int, targets.SampleBoxes] = {}
        self.columns: dict[str, dict[int, Any] | None] = {}
        """Each column has its cells by row, or None if no stage could use it."""
        self.has_pairs = self.has_arrays = False
        self._key, self._own_keys = "", {self._image_key, "boxes", "mask", "source"}
        self._unchanged: object = None
        """An array of this shape and type has been spooled just as it was."""
        self._unchanged_form = PixelForm()

    def add(self, sample: Any) -> None:
        row, self._key = len(self.names), ""
        self.names.append(f"#{row}")
        try:
            facts, form = self._read(row, self._as_mapping(sample))
        except BadImage as error:
            facts, form = NO_FILE, PixelForm()
            self.faults[row] = f"sample {row}{self._key and f': its {self._key!r}'} {error}"
        self.images.extend(facts)
        self.forms.extend(form)

    def _as_mapping(self, sample: Any) -> Mapping[Any, Any]:
        if type(sample) is dict:
            return sample
        if isinstance(sample, _SEQUENCES) and self._image_key not in getattr(sample, "_fields", ()):
            return self._of_pair(sample)
        if isinstance(sample, Mapping):
            return sample
        if isinstance(sample, tuple):
            return dict(zip(sample._fields, sample, strict=True))  # type: ignore[attr-defined]
        if len(self.names) == 1 and sample is not None:
            raise UsageError(
                f"the first sample is {kind_of(sample)}, not {_SAMPLE}",
                advice="Pair images with labels by zip. Join iterables by itertools.chain. Paths "
                "go in a list of their own.",
            )
        raise BadImage(f"is {kind_of(sample)}, not {_SAMPLE}")

    def _of_pair(self, parts: Sequence[Any]) -> Mapping[Any, Any]:
        """Turn (image, target) into a mapping. `Dataset` may add a third part, with columns."""
        if len(parts) == 3 and isinstance(parts[2], Mapping):
            return {**parts[2], **self._of_pair(parts[:2])}
        if len(parts) != 2:
            raise BadImage(f"has {len(parts)} parts, and is not {_SAMPLE}")
        image, target = parts
        is_class = isinstance(target, targets.INTEGERS)  # This is by far the quickest test.
        if not is_class and isinstance(target, Mapping):
            return {**target, self._image_key: image}
        self.has_pairs = True
        return {
            self._image_key: image,
            "label" if is_class or not _is_mask(target) else "mask": target,
        }

    def _read(self, row: int, sample: Mapping[Any, Any]) -> tuple[Facts, PixelForm]:
        """Read one sample. `_key` follows the key being read, so that a fault can name it."""
        has_boxes, mask, source = "boxes" in sample, sample.get("mask"), sample.get("source")
        if source is not None:
            self.names[row] = str(targets.cell_of(source)) or self.names[row]
        for key, value in sample.items():
            if key not in self._own_keys and not (has_boxes and key == "labels"):
                self._add_cell(row, str(key), value)
        if self._image_key not in sample:
            self._key = ""
            raise BadImage(f"has no '{self._image_key}', only: {listed(map(str, sample), 8)}")
        self._key, image = self._image_key, sample[self._image_key]
        if type(image) is np.ndarray and mask is None and not has_boxes:
            return self._add_array(image)
        picture = read_image(image, self._options)
        self.has_arrays |= picture.pixels is not None and not is_from_pillow(image)
        if picture.path and source is None:
            self.names[row] = _name_of(picture.path)
        return self._add_annotated(row, picture, sample), picture.form

    def _add_array(self, image: Array) -> tuple[Facts, PixelForm]:
        """Spool an array, and skip the slow checks if it has the form of the one before."""
        if (image.shape, image.dtype) == self._unchanged:
            return self._spool.add_bytes(image.tobytes()), self._unchanged_form
        picture, options = read_image(image, self._options), self._options
        facts, self.has_arrays = self._spool.add(picture), True
        is_rearranged = options.channels_first or options.bgr or options.transpose
        if image.dtype == np.uint8 and not is_rearranged:
            self._unchanged, self._unchanged_form = (image.shape, image.dtype), picture.form
        return facts, picture.form

    def _add_annotated(self, row: int, picture: Picture, sample: Mapping[Any, Any]) -> Facts:
        """Add the image, and the mask or the boxes if it has any."""
        task, mask = self._options.task, sample.get("mask")
        has_mask = mask is not None and task in ("auto", SEGMENTATION)
        has_boxes = "boxes" in sample and task in ("auto", DETECTION)
        if has_mask and has_boxes:
            raise UsageError(
                f"sample {row} has both 'boxes' and a 'mask'",
                advice=f"Choose with task='{DETECTION}' or task='{SEGMENTATION}'.",
            )
        facts = self._spool.add(picture.as_file() if has_mask else picture)
        if has_mask:
            self._key = "mask"
            self.masks[row] = self._spool.add(read_mask(mask, self._options))
        if has_boxes:
            self._key = "boxes"
            if self._options.transpose:
                raise BadImage("would not move with the image. Leave out transpose")
            values = targets.read_boxes(sample["boxes"])
            self._key = "labels"
            labels = targets.read_box_labels(sample.get("labels"), len(values))
            self.boxes[row] = targets.SampleBoxes(values, labels)
        return facts

    def _add_cell(self, row: int, key: str, value: Any) -> None:
        if key not in self.columns:
            self.columns[key] = {} if self._is_wanted(key) else None
        if (cells := self.columns[key]) is not None:
            self._key = key
            if key in TARGET_KEYS:
                cells[row] = targets.read_label(key, value, self._options.task)
            else:
                cells[row] = targets.cell_of(value)

    def _is_wanted(self, key: str) -> bool:
        is_label = key in self._samples.column_classes or may_hold_labels(key, self._options)
        return is_label or is_wanted(key, self._options)


def _is_mask(target: Any) -> bool:
    if isinstance(target, str):
        return has_picture_extension(target)
    if isinstance(target, bytes):  # tf.data gives a class's name so too.
        return b"\0" in target and picture_format(target) is not None
    is_file = isinstance(target, os.PathLike) or hasattr(target, "getbands")
    return is_file or len(getattr(target, "shape", ())) >= 2


def _name_of(path: str) -> str:
    """Return a record's name for a path, without this machine's folders or a URL's signature."""
    if storage.is_web(path):
        path = path.partition("?")[0]
    if os.path.isabs(path) and path.startswith(here := os.path.join(os.getcwd(), "")):
        path = path.removeprefix(here)
    return without_root(path.replace(os.sep, "/"))

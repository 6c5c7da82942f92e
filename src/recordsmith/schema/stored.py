"""Holds what a manifest says of its records' features. Format version 1 has only the default."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recordsmith.options import (
    ANNOTATED_TASKS,
    CLASSIFICATION,
    DETECTION,
    MULTI_LABEL,
    REGRESSION,
    SEGMENTATION,
)
from recordsmith.tfrecord.example import Kind


class Keys(NamedTuple):
    """The names of the features that `pack` writes, in order. One that is None is not written."""

    label: str
    pixels: str | None
    height: str
    width: str
    channels: str
    format: str
    source: str
    image: str
    label_list: str


KEYS = {
    "recordsmith": Keys(
        label="label",
        pixels="pixels",
        height="height",
        width="width",
        channels="channels",
        format="format",
        source="source",
        image="image_raw",
        label_list="labels",
    ),
    "imagenet": Keys(
        label="image/class/label",
        pixels=None,
        height="image/height",
        width="image/width",
        channels="image/channels",
        format="image/format",
        source="image/filename",
        image="image/encoded",
        label_list="image/class/label",
    ),
}
NUMBERS_KEY = "target"
CLASS_TEXT_KEY, COLOUR_SPACE_KEY = "image/class/text", "image/colorspace"
"""The preset imagenet derives these from the label and the image."""

OBJECT_LABEL_KEY, OBJECT_TEXT_KEY = "image/object/class/label", "image/object/class/text"
BOX_KEYS = tuple(f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax"))
AREA_KEY = "image/object/area"
FLAG_KEYS = {flag: f"image/object/{flag}" for flag in ("is_crowd", "difficult", "truncated")}
SOURCE_ID_KEY = "image/source_id"
MASK_KEY, MASK_FORMAT_KEY = "image/segmentation/class/encoded", "image/segmentation/class/format"
ENCODED_FORMATS = ("jpeg", "png")
UNLABELLED = -1
"""A record that has no class has this label."""
IGNORED = 255
"""A mask's pixels have this value where they have no class."""

_TARGET_KINDS: dict[str, dict[str, Kind]] = {
    REGRESSION: {NUMBERS_KEY: "float"},
    DETECTION: {
        OBJECT_LABEL_KEY: "int64",
        OBJECT_TEXT_KEY: "bytes",
        **dict.fromkeys((*BOX_KEYS, AREA_KEY), "float"),
        **dict.fromkeys(FLAG_KEYS.values(), "int64"),
    },
    SEGMENTATION: {MASK_KEY: "bytes", MASK_FORMAT_KEY: "bytes"},
}


class StoredSchema(NamedTuple):
    task: str = CLASSIFICATION
    preset: str = "recordsmith"
    """The preset is a key of `KEYS`."""
    target_names: tuple[str, ...] = ()
    """The numbers of a regression have these names."""
    features: Mapping[str, Kind] = {}
    """The records have these beside the image and the target, such as a table's kept columns."""
    reading: Mapping[str, Any] = {}
    """Copies of other people's records need these `ReadOptions`."""
    scalars: tuple[str, ...] = ()
    """No record has several values of these features. Knowing that saves the loaders a pass."""

    @property
    def keys_name(self) -> str:
        """Return the preset of the image's keys. Readers of boxes and masks expect ImageNet's."""
        return "imagenet" if self.task in ANNOTATED_TASKS else self.preset

    @property
    def keys(self) -> Keys:
        return KEYS[self.keys_name]

    @property
    def target_key(self) -> str:
        return next(iter(self.target_kinds))

    @property
    def target_kinds(self) -> dict[str, Kind]:
        key = self.keys.label_list if self.task == MULTI_LABEL else self.keys.label
        return _TARGET_KINDS.get(self.task) or {key: "int64"}

    @property
    def own_kinds(self) -> dict[str, Kind]:
        """Return the kind of each feature that holds the target or the image."""
        keys = self.keys
        sides = filter(None, (keys.pixels, keys.height, keys.width, keys.channels))
        return {
            **self.target_kinds,
            **dict.fromkeys(sides, "int64"),
            **dict.fromkeys((keys.format, keys.source, keys.image), "bytes"),
        }

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**self.own_kinds, **self.features}

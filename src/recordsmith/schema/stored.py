"""What a manifest says of its records' features. Format version 1 has only the default."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recordsmith.options import CLASSIFICATION, MULTI_LABEL, REGRESSION
from recordsmith.tfrecord.example import Kind


class Keys(NamedTuple):
    """The names of the features that `pack` writes, in their order. None is not written."""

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


class StoredSchema(NamedTuple):
    task: str = CLASSIFICATION
    preset: str = "recordsmith"
    """A row of `KEYS`."""
    target_names: tuple[str, ...] = ()
    """Of the numbers of a regression."""
    features: Mapping[str, Kind] = {}
    """Those beside the image and the target, such as the kept columns of a table."""
    reading: Mapping[str, Any] = {}
    """Where other people's records were copied: the `ReadOptions` that they need."""
    scalars: tuple[str, ...] = ()
    """The `features` that no record has several values of. It saves the loaders a pass."""

    @property
    def keys(self) -> Keys:
        return KEYS[self.preset]

    @property
    def target_key(self) -> str:
        keys = {MULTI_LABEL: self.keys.label_list, REGRESSION: NUMBERS_KEY}
        return keys.get(self.task, self.keys.label)

    @property
    def own_kinds(self) -> dict[str, Kind]:
        """Of the features that hold the target and the image."""
        keys = self.keys
        sides = filter(None, (keys.pixels, keys.height, keys.width, keys.channels))
        return {
            self.target_key: "float" if self.task == REGRESSION else "int64",
            **dict.fromkeys(sides, "int64"),
            **dict.fromkeys((keys.format, keys.source, keys.image), "bytes"),
        }

    @property
    def kinds(self) -> dict[str, Kind]:
        return {**self.own_kinds, **self.features}

"""Defines the fields of a dataset's records: which features hold them, and in what form."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from recordsmith.images.settings import ImageSettings
from recordsmith.options import (
    CLASSIFICATION,
    DETECTION,
    MULTI_LABEL,
    REGRESSION,
    SEGMENTATION,
    OpenShape,
    Shape,
)
from recordsmith.schema.stored import (
    AREA_KEY,
    BOX_KEYS,
    ENCODED_FORMATS,
    FLAG_KEYS,
    OBJECT_LABEL_KEY,
    OBJECT_TEXT_KEY,
    StoredSchema,
)
from recordsmith.tfrecord.columns import Payload
from recordsmith.tfrecord.example import Kind

Storage = Literal[
    "encoded", "raw", "base64", "tensor", "npy", "other-npy", "pickle", "float-list", "int-list"
]


class Promise(NamedTuple):
    """What a manifest says of every image."""

    formats: tuple[str, ...]
    shape: OpenShape


@dataclass(frozen=True, kw_only=True)
class ImageField:
    key: str
    storage: Storage
    holds_files: bool = False
    dtype: str | None = None
    """This is the type of raw values, or None if it is neither stored, given nor certain."""
    shape: Shape | None = None
    """This is the shape that the user gave."""
    height_key: str | None = None
    width_key: str | None = None
    channels_key: str | None = None
    shape_key: str | None = None
    channels: int | None = None
    """This is set if the channels follow from the height, the width and the length."""
    pixels_key: str | None = None
    format_key: str | None = None
    channels_first: bool = False
    states_channels_first: bool = False
    """The stored shape is C×H×W too, and not only the values."""
    bgr: bool = False
    promise: Promise | None = None

    @property
    def kind(self) -> Kind:
        return _LIST_KINDS.get(self.storage, "bytes")

    @property
    def is_opaque(self) -> bool:
        """Return whether the values are in a wrapping that we can name but do not open."""
        return self.storage in ("pickle", "other-npy")

    @property
    def has_own_shape(self) -> bool:
        """Return whether each value begins with a header that gives its shape."""
        return self.holds_files or self.storage in ("tensor", "npy")

    @property
    def knows_pixels(self) -> bool:
        """Return whether the images can be decoded without guessing."""
        has_sides = self.shape_key or (self.height_key and (self.channels_key or self.channels))
        return self.has_own_shape or bool(self.dtype and (self.shape or has_sides))


_LIST_KINDS: dict[str, Kind] = {"float-list": "float", "int-list": "int64"}


class LabelField(NamedTuple):
    key: str
    kind: Kind = "int64"
    one_hot_depth: int | None = None
    name_key: str | None = None
    """This feature gives the class's name beside its number."""

    @property
    def is_text(self) -> bool:
        return self.kind == "bytes"


class LabelListField(NamedTuple):
    """Any number of classes for each image, as their labels."""

    key: str


class NumbersField(NamedTuple):
    key: str
    names: tuple[str, ...]
    """There is one name for each of a record's numbers."""


class BoxesField(NamedTuple):
    """Lists that have a value for each object. Without labels or names, all are of class 1."""

    corner_keys: tuple[str, ...]
    """These are four keys for ymin, xmin, ymax and xmax, or one key whose list has all four."""
    label_key: str | None = None
    name_key: str | None = None
    detail_keys: tuple[tuple[str, str], ...] = ()
    """These pair each further list of `Boxes` with its key."""

    @property
    def key(self) -> str:
        return self.corner_keys[0]

    @property
    def is_text(self) -> bool:
        return bool(self.name_key and not self.label_key)

    @property
    def kinds(self) -> dict[str, Kind]:
        """Return the kind of each feature that holds corners or classes."""
        kinds: dict[str, Kind] = dict.fromkeys(self.corner_keys, "float")
        kinds |= {self.label_key: "int64"} if self.label_key else {}
        kinds |= {self.name_key: "bytes"} if self.name_key else {}
        return kinds

    @property
    def keys(self) -> list[str]:
        return [*self.kinds, *(key for _, key in self.detail_keys)]


class MaskField(NamedTuple):
    key: str


TargetField = LabelField | LabelListField | NumbersField | BoxesField | MaskField
OWN_BOXES = BoxesField(
    BOX_KEYS, OBJECT_LABEL_KEY, OBJECT_TEXT_KEY, (("area", AREA_KEY), *FLAG_KEYS.items())
)
"""Our boxes have the keys of the Object Detection API."""
_ANNOTATED_TASKS: dict[type, str] = {BoxesField: DETECTION, MaskField: SEGMENTATION}


class Schema(NamedTuple):
    payload: Payload = "Example"
    image: ImageField | None = None
    target: TargetField | None = None
    """The target is what a model is to predict."""
    source_key: str | None = None
    unread_label: str | None = None
    """This feature is named like a label but holds no class: a mask, a list or a fraction."""
    stored: StoredSchema = StoredSchema()
    """This is the schema as the manifest has it."""

    @property
    def label(self) -> LabelField | None:
        """Return the target if it is one class for each image, or else None."""
        return self.target if isinstance(self.target, LabelField) else None

    @property
    def task(self) -> str | None:
        if self.target is None:
            return None
        return _ANNOTATED_TASKS.get(type(self.target), self.stored.task)

    @property
    def is_annotated(self) -> bool:
        """Return whether the target is boxes or a mask."""
        return type(self.target) in _ANNOTATED_TASKS

    @property
    def is_ours(self) -> bool:
        """Return whether the schema comes from a manifest, and so is enforced."""
        return bool(self.image and self.image.promise)

    @property
    def describing_keys(self) -> list[str]:
        """Return the key of every feature that describes a record's target or its image's form."""
        image, label = self.image, self.label
        keys = [self.target.key if self.target else None, label.name_key if label else None]
        keys += self.target.keys if isinstance(self.target, BoxesField) else []
        if image:
            keys += [image.height_key, image.width_key, image.channels_key, image.shape_key]
            keys += [image.pixels_key, image.format_key]
        return [key for key in keys if key]

    @property
    def first_label(self) -> int:
        """Return the first label for classes that have only names: 1 for boxes, and otherwise 0."""
        return 1 if isinstance(self.target, BoxesField) else 0

    @property
    def has_text_labels(self) -> bool:
        return bool(self.label and self.label.is_text)


def own_schema(settings: ImageSettings, shape: OpenShape, stored: StoredSchema) -> Schema:
    keys = stored.keys
    formats = {"raw": (settings.dtype,), "original": ENCODED_FORMATS}
    image = ImageField(
        key=keys.image,
        storage="raw" if settings.encoding == "raw" else "encoded",
        holds_files=settings.encoding != "raw",
        dtype=settings.dtype,
        height_key=keys.height,
        width_key=keys.width,
        channels_key=keys.channels,
        pixels_key=keys.pixels,
        format_key=keys.format,
        promise=Promise(
            formats=formats.get(settings.encoding, (settings.encoding,)),
            shape=(*shape[:2], settings.channels),
        ),
    )
    return Schema(image=image, target=own_target(stored), source_key=keys.source, stored=stored)


def own_target(stored: StoredSchema) -> TargetField:
    fields: dict[str, TargetField] = {
        CLASSIFICATION: LabelField(stored.target_key),
        MULTI_LABEL: LabelListField(stored.target_key),
        REGRESSION: NumbersField(stored.target_key, stored.target_names),
        DETECTION: OWN_BOXES,
        SEGMENTATION: MaskField(stored.target_key),
    }
    return fields[stored.task]

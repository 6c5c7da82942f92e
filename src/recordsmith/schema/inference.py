"""Infers the schema of other people's records from a sample of them."""

import base64
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from recordsmith.errors import UsageError
from recordsmith.images.identify import picture_format
from recordsmith.options import STORED_DTYPES
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.array_formats import HEADER_READERS, ArrayHeader
from recordsmith.schema.guess_shape import ITEM_SIZES, looks_channels_first
from recordsmith.schema.sample import FeatureSample
from recordsmith.schema.schema import (
    OWN_BOXES,
    BoxesField,
    ImageField,
    LabelField,
    MaskField,
    Schema,
    TargetField,
)
from recordsmith.schema.stored import MASK_KEY
from recordsmith.tfrecord.columns import Columns

_TFDS_BOXES = BoxesField(
    corner_keys=("objects/bbox",),
    label_key="objects/label",
    detail_keys=(
        ("area", "objects/area"),
        ("is_crowd", "objects/is_crowd"),
        ("difficult", "objects/is_difficult"),
        ("truncated", "objects/is_truncated"),
    ),
)
_TFDS_MASK_KEYS = ("segmentation_mask", "segmentation_label", "segmentation")
_GREY_OR_PALETTE = (b"\0", b"\3")


def infer_schema(groups: Sequence[Columns], options: ReadOptions) -> Schema:
    """Return the schema that most of the sample has, so that an odd record counts as faulty."""
    examples = [group for group in groups if group.payload != "other"]
    sample = FeatureSample(examples)
    others = sum(len(group.indexes) for group in groups) - sample.records
    has_features = any(group.features or group.feature_lists for group in examples)
    if others > sample.records or (others and not has_features):
        return Schema(payload="other")
    key = sample.given("--image-key", options.image_key) or sample.image_key(options.given_shape)
    if options.shape and examples and not key:
        raise UsageError(f"no feature fits --shape {options.shape}", advice="Give --image-key.")
    target = _target_field(sample, options, key)
    is_sequence = any(group.payload == "SequenceExample" for group in examples)
    return Schema(
        payload="SequenceExample" if is_sequence else "Example",
        image=_image_field(key, sample, options) if key else None,
        target=target,
        unread_label=sample.unread_label() if key and not target else None,
        source_key=sample.single("source", "bytes"),
    )


def _target_field(
    sample: FeatureSample, options: ReadOptions, image_key: str | None
) -> TargetField | None:
    """Choose the target. A label wins over boxes, since ImageNet's records have both."""
    label = _label_field(sample, options, has_image=bool(image_key))
    annotation = _annotation_field(sample, image_key) if image_key else None
    if annotation and label and options.label_key is None:
        # TFDS's VOC lists the classes of the boxes there, and a sample may have one in each list.
        return annotation if label.key == "labels" and sample.has("objects/bbox") else label
    return annotation if annotation and options.label_key == annotation.key else label or annotation


def _label_field(
    sample: FeatureSample, options: ReadOptions, *, has_image: bool
) -> LabelField | None:
    key = sample.given("--label-key", options.label_key) or sample.label_key()
    # In a table, 'y' or 'target' is as often a quantity.
    if not key or not (has_image or options.label_key or re.search("label|class", key, re.I)):
        return None
    return LabelField(
        key=key,
        kind=sample.kind(key),
        one_hot_depth=sample.one_hot_depth(key),
        name_key=sample.single("name", "bytes"),
    )


def _annotation_field(sample: FeatureSample, image_key: str) -> BoxesField | MaskField | None:
    """Find boxes or a mask under the keys that well-known writers use."""
    if any(map(sample.has, OWN_BOXES.corner_keys)):
        return _with_stored_classes(OWN_BOXES, sample)
    if sample.has(_TFDS_BOXES.key) and sample.kind(_TFDS_BOXES.key) in ("float", "unset"):
        return _with_stored_classes(_TFDS_BOXES, sample)
    keys = [MASK_KEY] if sample.has(MASK_KEY) else []
    keys += [key for key in _TFDS_MASK_KEYS if _holds_numbers(sample.blobs(key))]
    return next((MaskField(key) for key in keys if key != image_key), None)


def _with_stored_classes(field: BoxesField, sample: FeatureSample) -> BoxesField:
    """Keep only those of the boxes' label and name keys that the records really fill."""
    label, name = (k if k and sample.has(k) else None for k in (field.label_key, field.name_key))
    if label and sample.kind(label) == "bytes" and not name:
        label, name = None, label
    if label and name and any(sample.values(name)) and not any(sample.values(label)):
        label = None
    return field._replace(label_key=label, name_key=name)


def _holds_numbers(files: list[bytes]) -> bool:
    """Return whether most files are grey or palette PNGs, and so masks rather than overlays."""
    plain = sum(picture_format(f) == "PNG" and f[25:26] in _GREY_OR_PALETTE for f in files)
    return 2 * plain > len(files)


def _image_field(key: str, sample: FeatureSample, options: ReadOptions) -> ImageField:
    storage = sample.storage(key)
    field = ImageField(key=key, storage=storage, bgr=options.bgr)
    if field.is_opaque:
        return field
    if storage in HEADER_READERS:
        header: ArrayHeader = next(filter(None, map(HEADER_READERS[storage], sample.blobs(key))))
        return _with_order(
            replace(field, dtype=options.dtype or header.dtype), header.shape, options
        )
    field = _with_stated_shape(field, sample, options)
    head = base64.urlsafe_b64decode(sample.blobs(key)[0][:64]) if storage == "base64" else b""
    if storage == "encoded" or picture_format(head):
        return replace(field, holds_files=True)
    stated = Counter(sample.values(field.shape_key or "")).most_common(1)
    field = _with_order(field, stated[0][0] if stated and not field.shape else (), options)
    if field.shape or field.shape_key or (field.height_key and field.channels_key):
        return replace(field, dtype=field.dtype or "uint8")
    return _with_channels(field, sample.ratios(key, is_base64=storage == "base64"))


def _with_stated_shape(
    field: ImageField, sample: FeatureSample, options: ReadOptions
) -> ImageField:
    def own(key: str | None) -> str | None:
        return key if key and sample.could_describe(key, field.key) else None

    height, width = own(sample.single("height")), own(sample.single("width"))
    shape_keys = [key for key in sample.named("shape") if sample.kind(key) == "int64" and own(key)]
    has_pixels = sample.kind("pixels") == "int64" and sample.count("pixels") == 1
    shape = options.given_shape
    if shape and options.channels_first and looks_channels_first(shape):
        shape = shape[1], shape[2], shape[0]  # The user has given it as it lies.
    return replace(
        field,
        shape=shape,
        height_key=height if width else None,
        width_key=width if height else None,
        channels_key=own(sample.single("channels")),
        shape_key=next((key for key in shape_keys if sample.count(key) in (2, 3)), None),
        pixels_key="pixels" if has_pixels else None,
        dtype=options.dtype or _stored_dtype(sample, field),
    )


def _with_order(field: ImageField, stated: Sequence[int], options: ReadOptions) -> ImageField:
    """Set whether the field is channels-first, from the options and the `stated` shape."""
    is_stated = len(stated) == 3 and (
        looks_channels_first(stated)
        or (stated[0] == 4 and min(stated[1:]) > 4)
        or (options.channels_first and stated[0] <= stated[2])
    )
    channels_first = is_stated or options.channels_first
    return replace(field, channels_first=channels_first, states_channels_first=is_stated)


def _stored_dtype(sample: FeatureSample, field: ImageField) -> str | None:
    if field.storage == "float-list":
        return "float32"
    if field.storage == "int-list":
        extremes = [f(values, default=0) for values in sample.values(field.key) for f in (min, max)]
        return "uint8" if all(value in range(256) for value in extremes) else "int64"
    named = [v for key in ("format", "dtype") for values in sample.values(key) for v in values]
    return next((name for name in STORED_DTYPES if name.encode() in named), None)


def _with_channels(field: ImageField, ratios: Sequence[float]) -> ImageField:
    """With only height and width stored, settle the channels if the length leaves no doubt."""
    if not ratios or not field.height_key:
        return field
    ratio = Counter(ratios).most_common(1)[0][0]
    if field.dtype is None:
        # 4 bytes a pixel could be RGBA or one float32; 1 and 3 can only be uint8.
        return replace(field, channels=int(ratio), dtype="uint8") if ratio in (1, 3) else field
    channels = ratio / ITEM_SIZES[field.dtype] if field.kind == "bytes" else ratio
    return replace(field, channels=max(1, round(channels)))

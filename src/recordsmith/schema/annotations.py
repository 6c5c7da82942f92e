"""The boxes or masks of other people's records, by the keys that well-known writers use."""

from recordsmith.images.identify import picture_format
from recordsmith.schema.sample import FeatureSample
from recordsmith.schema.schema import OWN_BOXES, BoxesField, MaskField
from recordsmith.schema.stored import MASK_KEY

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


def annotation_field(sample: FeatureSample, image_key: str) -> BoxesField | MaskField | None:
    if any(map(sample.has, OWN_BOXES.corner_keys)):
        return _with_stored_classes(OWN_BOXES, sample)
    if sample.has(_TFDS_BOXES.key) and sample.kind(_TFDS_BOXES.key) in ("float", "unset"):
        return _with_stored_classes(_TFDS_BOXES, sample)
    keys = [MASK_KEY] if sample.has(MASK_KEY) else []
    keys += [key for key in _TFDS_MASK_KEYS if _holds_numbers(sample.blobs(key))]
    return next((MaskField(key) for key in keys if key != image_key), None)


def _with_stored_classes(field: BoxesField, sample: FeatureSample) -> BoxesField:
    """A writer that has only labels, or only names, may leave the other list there and empty."""
    label, name = (k if k and sample.has(k) else None for k in (field.label_key, field.name_key))
    if label and sample.kind(label) == "bytes" and not name:
        label, name = None, label
    if label and name and any(sample.values(name)) and not any(sample.values(label)):
        label = None
    return field._replace(label_key=label, name_key=name)


def _holds_numbers(files: list[bytes]) -> bool:
    """Under such plain keys there are also coloured overlays, which are sound as they are."""
    plain = sum(picture_format(f) == "PNG" and f[25:26] in _GREY_OR_PALETTE for f in files)
    return 2 * plain > len(files)

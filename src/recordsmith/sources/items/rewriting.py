"""Changes one record: its label alone, or its image while the other features pass through."""

import re
from collections.abc import Iterator
from dataclasses import replace

from recordsmith.errors import UsageError
from recordsmith.images.encode import to_png
from recordsmith.images.geometry import Transform
from recordsmith.images.identify import picture_format
from recordsmith.images.pipeline import EncodedImage, MaskFile, store_files, store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage, DecodedImage, DecodeOptions
from recordsmith.options import PACKED_DTYPES
from recordsmith.schema.decoding import decode_raw
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.images import ImageForm
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.records import Record
from recordsmith.schema.schema import OWN_BOXES, LabelField
from recordsmith.schema.stored import MASK_KEY
from recordsmith.sources.items.origin import Origin
from recordsmith.tfrecord import framing, wire
from recordsmith.tfrecord.example import Feature, parse

_PLACE_IN_THE_PICTURE = re.compile(
    r"(^|[^a-z])(b?box(es)?|[xy]_?(min|max|[12])|masks?|seg(mentation)?|(key_?)?points?|landmarks?"
    r"|joints?|polygons?|area|rect|roi|coords?|coordinates|depth_?map|heat_?map)($|[^a-z])",
    re.IGNORECASE,
)
_MOVING = {
    MASK_KEY: " With --task segmentation, the masks move with them.",
    **dict.fromkeys(
        (*OWN_BOXES.keys, "objects/bbox"), " With --task detection, the boxes move with them."
    ),
}


def relabelled(payload: memoryview, field: LabelField, label: int) -> bytes:
    """Return a framed record with another label, and all its other features byte for byte."""
    depth = field.one_hot_depth
    values = [int(place == label) for place in range(depth)] if depth else [label]
    new, parts = wire.feature(field.key, field.kind, values), []
    for tag, body in wire.fields(payload):
        is_features = tag >> 3 == 1
        entries = wire.features(body) if is_features else [("", bytes(body))]
        content = b"".join(new if key == field.key else entry for key, entry in entries)
        parts += [wire.opening(tag >> 3, len(content)), content]
    return framing.framed(b"".join(parts))


def converted(
    payload: memoryview, record: Record, origin: Origin, settings: ImageSettings, max_pixels: int
) -> EncodedImage | BadImage:
    """Return a record's image in the form that `settings` ask for, with the carried features."""
    for fault in record.form, record.target:
        if isinstance(fault, RecordFault):
            return BadImage(str(fault))
    assert isinstance(record.form, ImageForm)
    try:
        image = _image(bytes(record.content), record.form, origin, settings, max_pixels)
        if isinstance(record.target, StoredMask):
            image = _with_mask(image, record.target, max_pixels, is_ours=bool(origin.settings))
    except BadImage as error:
        return BadImage(str(error))
    if not origin.carried:
        return image
    carried = {key: entry for key, entry in _features(payload) if key in origin.carried}
    if image.transform.size != image.transform.stored:
        _refuse_stale_features(carried, record, origin, settings)
    return image._replace(carried=carried)


def _with_mask(
    image: EncodedImage, mask: StoredMask, max_pixels: int, *, is_ours: bool
) -> EncodedImage:
    """Attach a record's mask to its image. Other people's masks are converted to PNG."""
    try:
        content = mask.content if is_ours else to_png(decode_mask(mask, max_pixels)[..., None])
    except RecordFault as fault:
        raise BadImage(str(fault)) from None
    # A record's mask lies as its image is stored, whatever EXIF says of that.
    transform = image.transform._replace(orientation=1)
    return image._replace(mask=MaskFile("its mask", content), transform=transform)


def _features(payload: memoryview) -> Iterator[tuple[str, bytes]]:
    for _, body in wire.fields(payload):
        yield from wire.features(body)


def _image(
    content: bytes, form: ImageForm, origin: Origin, settings: ImageSettings, max_pixels: int
) -> EncodedImage:
    field, old = origin.schema.image, origin.settings
    assert field
    height, width, channels = form.shape
    stored = str(picture_format(content)).lower() if field.holds_files else "raw"
    is_wanted = settings.encoding == stored or (
        field.holds_files and settings.encoding == "original"
    )
    is_wanted &= settings.quality in (None, old and old.quality)
    # The manifest and the checksums vouch for our own, so they need no decoding.
    if old and is_wanted and height and width and channels and old.dtype == settings.dtype:
        shape = height, width, channels
        if (*settings.target_size(height, width), settings.channels) == shape:
            format = old.dtype if stored == "raw" else stored
            return EncodedImage(content, format, shape, (), Transform.none(shape[:2]))
    # A model has seen these pictures unturned, as TensorFlow ignores the orientation.
    settings = replace(settings, exif="ignore", stack_channels=())
    if is_wanted and stored == "jpeg" and settings.encoding == "jpeg":
        settings = replace(settings, keeps_jpeg=True)
    if field.holds_files:
        if is_wanted and stored == "png":
            settings = replace(settings, encoding="original")
        return store_files([content], settings, max_pixels)
    if not (height and width and form.is_complete):
        raise BadImage("the record does not say what shape its image has")
    DecodeOptions(max_pixels).check(height, width)
    pixels = decode_raw(bytes(content), form, field)[0]
    picture = DecodedImage(pixels, has_alpha=bool(old and not old.stack_channels))
    if pixels.dtype.name not in PACKED_DTYPES:
        conversion = f"{pixels.dtype}-to-float32"
        picture = picture._replace(pixels=pixels.astype("float32"), conversions=(conversion,))
    return store_picture(picture, settings)


def _refuse_stale_features(
    carried: dict[str, bytes], record: Record, origin: Origin, settings: ImageSettings
) -> None:
    """Refuse to carry features such as boxes, which would not fit the resized image."""
    # A record without a class is there for its boxes, which no reader finds under our keys.
    keeps_fractions = settings.fit == "stretch" and record.target is not None
    entries = b"".join(carried.values())
    example = parse(wire.opening(1, len(entries)) + entries)
    for key, feature in example.features.items() if example else ():
        if _depends_on_image_size(key, feature) and not (
            keeps_fractions and _is_fractions(feature)
        ):
            raise UsageError(
                f"{origin.name}: a resize would make the feature '{key}' false",
                advice="Without --size and --shorter-side, the images keep their size."
                + _MOVING.get(key, ""),
            )


def _depends_on_image_size(key: str, feature: Feature) -> bool:
    if feature.kind == "bytes" and any(map(picture_format, feature.values)):
        return True
    is_class = re.search("(label|class|text|name|id|format)s?$", key, re.IGNORECASE)
    return bool(len(feature.values) and _PLACE_IN_THE_PICTURE.search(key) and not is_class)


def _is_fractions(feature: Feature) -> bool:
    """Return whether a feature is a short list of fractions. A long one would be a mask."""
    is_short = feature.kind == "float" and len(feature.values) <= 1000
    return is_short and all(-0.1 <= value <= 1.1 for value in feature.values)

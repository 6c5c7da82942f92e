"""Turns one image's file into the bytes that a record stores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images import convert, encode
from recordsmith.images.decode import decode
from recordsmith.images.geometry import Size, Transform, scaled_size
from recordsmith.images.identify import picture_format
from recordsmith.images.resize import transformed
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, BadImage, DecodedImage, DecodeOptions
from recordsmith.options import MAX_PIXELS, Shape
from recordsmith.text import dimensions

_SHRINK_MARGIN = 3
"""A decoder may shrink a picture to this many times the size wanted; our filter does the rest."""
_MOST_ENLARGEMENT = 4
_ENLARGED = f"enlarged-over-{_MOST_ENLARGEMENT}x"
TO_8_BITS, DARK_16_BITS = "16-bit-to-8", "dark-16-bit"
DARK_UNDER = 1 << 12
"""A 16-bit picture whose values are all under this keeps at most 16 levels in 8 bits."""


class MaskFile(NamedTuple):
    name: str
    """Messages call the mask by this name."""
    data: bytes
    decoded: bytes = b""
    """This is `Mask.to_bytes` of the file, where an earlier pass has kept that."""


class EncodedImage(NamedTuple):
    data: bytes
    format: str
    shape: Shape
    conversions: tuple[str, ...]
    transform: Transform
    carried: Mapping[str, bytes] = {}
    """These features of the record that it came from are ready to be written again."""
    mask: MaskFile | None = None
    """This is the mask as the source has it."""


def store_files(
    files: Sequence[bytes], settings: ImageSettings, max_pixels: int = MAX_PIXELS
) -> EncodedImage:
    """Convert one file, or one for each stacked channel, for a record; or raise BadImage."""
    if settings.stack_channels:
        return store_picture(_stacked(files, settings, max_pixels), settings)
    may_keep = settings.encoding == "original" or settings.keeps_jpeg
    if may_keep and (kept := _kept_jpeg(files[0], settings, max_pixels)):
        return kept
    picture = decode(files[0], DecodeOptions(max_pixels, _least_side(settings)))
    return store_picture(picture, settings, files[0])


def leaves_unchanged(shape: Shape | None, settings: ImageSettings) -> bool:
    """Return whether uint8 pixels of this shape are stored as they are."""
    return (
        shape is not None
        and (settings.encoding, settings.dtype) == ("raw", "uint8")
        and (*settings.target_size(*shape[:2]), settings.channels) == shape
    )


def store_picture(
    picture: DecodedImage, settings: ImageSettings, file: bytes = b""
) -> EncodedImage:
    pixels, conversions, transform = _shaped(picture, settings)
    shape: Shape = (pixels.shape[0], pixels.shape[1], pixels.shape[2])
    if settings.encoding == "raw":
        return EncodedImage(encode.to_raw(pixels), settings.dtype, shape, conversions, transform)
    is_jpeg = settings.keeps_jpeg and picture_format(file) == "JPEG"
    if file and (settings.encoding == "original" or is_jpeg):
        if picture.tensorflow_agrees and pixels is picture.pixels:
            return EncodedImage(
                file, str(picture_format(file)).lower(), shape, conversions, transform
            )
        conversions += ("re-encoded",)
    if settings.encoding == "jpeg" or (is_jpeg and shape[2] != 4 and settings.dtype == "uint8"):
        return EncodedImage(
            encode.to_jpeg(pixels, settings.quality), "jpeg", shape, conversions, transform
        )
    return EncodedImage(encode.to_png(pixels), "png", shape, conversions, transform)


def _shaped(
    picture: DecodedImage, settings: ImageSettings
) -> tuple[Array, tuple[str, ...], Transform]:
    """Return the final pixels, the conversions and the transform.

    Unchanged pixels are not copied.
    """
    if picture.depth_lost and settings.dtype != "uint8":
        raise BadImage(f"{picture.depth_lost} can be read as uint8 only; convert it to 16-bit PNG")
    conversions = list(picture.conversions)
    pixels = picture.pixels
    if not settings.stack_channels and pixels.shape[2] != settings.channels:
        pixels = _with_channels(picture, settings, conversions)
    if settings.dtype == "uint8" and (pixels.dtype == np.uint16 or picture.depth_lost):
        conversions.append(TO_8_BITS)
        if _is_dark(picture):
            conversions.append(DARK_16_BITS)
    pixels = convert.to_dtype(pixels, settings.dtype)
    full = picture.shrunk_from
    height, width = (full.height, full.width) if full else picture.pixels.shape[:2]
    transform = transform_of((height, width), picture.orientation, settings)
    if transform.is_turned:
        conversions.append("exif-rotated")
    before = transform.upright if transform.is_turned else transform.stored
    sides = zip(transform.scaled, before, strict=True)
    if any(new > _MOST_ENLARGEMENT * old for new, old in sides):
        conversions.append(_ENLARGED)
    extent = picture.shrunk_from and picture.shrunk_from.extent
    return transformed(pixels, transform, settings.filter, extent), tuple(conversions), transform


def _is_dark(picture: DecodedImage) -> bool:
    pixels = picture.pixels
    colours = pixels[..., :-1] if picture.has_alpha and pixels.shape[2] in (2, 4) else pixels
    return pixels.dtype == np.uint16 and colours.max() < DARK_UNDER


def are_mostly_dark(conversions: Mapping[str, int]) -> bool:
    """Return whether the counts of a pack show that most of its 16-bit images were blackened."""
    return conversions.get(DARK_16_BITS, 0) > conversions.get(TO_8_BITS, 0) / 2


def _with_channels(picture: DecodedImage, settings: ImageSettings, conversions: list[str]) -> Array:
    pixels = picture.pixels
    if pixels.shape[2] in (2, 4) and settings.channels != 4:
        if not picture.has_alpha:
            conversions.append("extra-band-dropped")
            pixels = pixels[..., :-1]
        elif pixels[..., -1].min() < convert.full_scale(pixels):
            conversions.append("transparency")
            pixels = convert.flatten_alpha(pixels, settings.background)
        else:
            pixels = pixels[..., :-1]
    if settings.channels == 1 and pixels.shape[2] == 3:
        conversions.append("colour-to-grey")
        return convert.to_grey(pixels)
    if settings.channels > 1 and pixels.shape[2] <= 2:
        conversions.append("grey-to-colour")
    return convert.expand_channels(pixels, settings.channels)


def transform_of(stored: Size, orientation: int, settings: ImageSettings) -> Transform:
    """Return what the settings do to a file of this size and orientation."""
    is_turned = settings.exif == "apply" and orientation != 1
    turned = stored[::-1] if is_turned and orientation >= 5 else stored
    size = settings.target_size(*turned)
    scaled = scaled_size(*turned, size, settings.fit if settings.size else "stretch")
    return Transform(stored, orientation, is_turned, scaled, size)


def _least_side(settings: ImageSettings) -> int | None:
    if settings.filter != "bilinear" or settings.dtype != "uint8":
        return None
    if settings.size and settings.fit != "crop-or-pad":
        return _SHRINK_MARGIN * max(settings.size)
    return settings.shorter_side and _SHRINK_MARGIN * settings.shorter_side


def _kept_jpeg(file: bytes, settings: ImageSettings, max_pixels: int) -> EncodedImage | None:
    """Return a JPEG unconverted if its header shows that it can stay as it is, or else None."""
    if picture_format(file) != "JPEG" or settings.dtype != "uint8":
        return None
    from recordsmith.images import jpeg

    info = jpeg.read_info(file)
    size = info.height, info.width
    DecodeOptions(max_pixels).check(*size)
    stays = (
        info.is_usual
        and info.components == settings.channels
        and (info.orientation == 1 or settings.exif == "ignore")
        and settings.target_size(*size) == size
        and not info.has_more_frames
    )
    if stays and jpeg.is_flawless(file, info):
        return EncodedImage(
            file, "jpeg", (*size, info.components), (), Transform.none(size, info.orientation)
        )
    return None


def _stacked(files: Sequence[bytes], settings: ImageSettings, max_pixels: int) -> DecodedImage:
    names = settings.stack_channels
    planes, conversions = [], set[str]()
    for name, file in zip(names, files, strict=True):
        try:
            plane, done = _plane(decode(file, DecodeOptions(max_pixels)), settings)
        except BadImage as error:
            raise BadImage(f"channel {name}: {error}") from error
        planes.append(plane)
        conversions.update(done)
        if plane.shape != planes[0].shape:
            size, first = dimensions(plane.shape[:2]), dimensions(planes[0].shape[:2])
            raise BadImage(f"channel {name} is {size}, but {names[0]} is {first}")
    return DecodedImage(np.dstack(planes), conversions=tuple(sorted(conversions)), has_alpha=False)


def _plane(picture: DecodedImage, settings: ImageSettings) -> tuple[Array, tuple[str, ...]]:
    pixels = picture.pixels
    if pixels.shape[2] >= 3 and (pixels[..., :3] != pixels[..., :1]).any():
        raise BadImage("is in colour, and --stack-channels takes grey files")
    plain = ImageSettings(
        channels=1, dtype=settings.dtype, exif=settings.exif, background=settings.background
    )
    plane, conversions, _ = _shaped(picture, plain)
    return plane, conversions

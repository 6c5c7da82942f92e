"""Decodes JPEG through libjpeg-turbo in strict mode, since Pillow paints over damage in grey."""

from collections.abc import Iterator
from typing import NamedTuple

import simplejpeg

from recordsmith.images.exif import exif_orientation
from recordsmith.images.types import (
    Array,
    BadImage,
    DecodedImage,
    DecodeOptions,
    FullSize,
    Header,
    cut_short,
)

_END_MARKER = b"\xff\xd9"
_START_OF_SCAN = 0xDA
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_DAMAGE = ("premature end of data", "bad huffman", "bad arithmetic", "instead of rst")
_NOTE_MARKERS = frozenset({*range(0xE0, 0xEE), 0xEF, 0xFE})
"""These mark comments and application data, except Adobe's, which tells the colour space."""
_SHRINK_FROM_PIXELS = 3_000_000
"""Smaller photographs gain little from scaled decoding, so they keep their exact pixels."""


class JpegInfo(NamedTuple):
    height: int
    width: int
    components: int
    frame_marker: int
    orientation: int
    has_more_frames: bool

    @property
    def is_usual(self) -> bool:
        """Return False for CMYK, arithmetic and lossless files, on which TensorFlow fails."""
        return self.components in (1, 3) and self.frame_marker in (*_SEQUENTIAL, _PROGRESSIVE)


def read_info(data: bytes) -> JpegInfo:
    frame, frame_marker, orientation, has_more_frames = b"", 0, None, False
    for marker, start, end in _segments(data):
        if marker in _FRAME_MARKERS:
            frame, frame_marker = data[start:end], marker
        elif marker == 0xE1 and orientation is None and data.startswith(b"Exif\0", start):
            orientation = exif_orientation(data[start:end])
        elif marker == 0xE2 and data.startswith(b"MPF\0", start):
            has_more_frames = True
    if len(frame) < 6:
        raise BadImage("JPEG has no frame header")
    if frame[0] != 8:
        raise BadImage(f"{frame[0]}-bit JPEG is not supported; convert it to 16-bit PNG")
    height, width = int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])
    return JpegInfo(height, width, frame[5], frame_marker, orientation or 1, has_more_frames)


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the marker and the bounds of each segment before the pixels."""
    position = 2
    while 0 <= (position := data.find(b"\xff", position)) < len(data) - 3:
        marker = data[position + 1]
        if marker == _START_OF_SCAN:
            return
        if marker < 0xC0 or marker == 0xFF or 0xD0 <= marker <= 0xD9:  # Padding; no length.
            position += 1
            continue
        end = position + 2 + max(2, data[position + 2] << 8 | data[position + 3])
        yield marker, position + 4, end
        position = end
    raise cut_short("JPEG", data)


def read_header(data: bytes) -> Header:
    info = read_info(data)
    return Header(info.height, info.width, info.components == 1, info.orientation)


def is_flawless(data: bytes, info: JpegInfo) -> bool:
    return _complaint(data, info) is None


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    info = read_info(data)
    options.check(info.height, info.width)
    factor = _shrink_factor(info, options)
    try:
        pixels = _decode_strictly(data, info, factor)
    except ValueError as error:
        return _decode_irregular(data, info, options, str(error))
    picture = _picture(pixels, info)
    if pixels.shape[0] < info.height:
        return picture._replace(shrunk_from=FullSize(info.height, info.width, factor))
    return picture


def _shrink_factor(info: JpegInfo, options: DecodeOptions) -> int:
    if not options.least_side or info.height * info.width < _SHRINK_FROM_PIXELS:
        return 1
    shorter = min(info.height, info.width)
    fitting = (n for n in (8, 4, 2) if shorter // n >= options.least_side and info.is_usual)
    return next(fitting, 1)


def _decode_strictly(data: bytes, info: JpegInfo, factor: int = 1) -> Array:
    if info.components == 4:
        simplejpeg.decode_jpeg(data, "CMYK")  # Only as a check: Pillow knows Adobe's inversion.
        return _decode_leniently(data, DecodeOptions(info.height * info.width))
    least = (-(-info.height // factor), -(-info.width // factor)) if factor > 1 else (0, 0)
    colours = "GRAY" if info.components == 1 else "RGB"
    pixels: Array = simplejpeg.decode_jpeg(data, colours, min_height=least[0], min_width=least[1])
    return pixels


def _decode_leniently(data: bytes, options: DecodeOptions) -> Array:
    from recordsmith.images import pillow_formats

    return pillow_formats.decode("JPEG", data, options).pixels


def _decode_irregular(
    data: bytes, info: JpegInfo, options: DecodeOptions, complaint: str
) -> DecodedImage:
    """Take a file that libjpeg complained of, unless some of its pixels are missing."""
    # libjpeg tells only its first complaint, so a harmless one in the header could hide damage.
    bare = _without_notes(data)
    complaint = _complaint(bare, info) or complaint
    if any(sign in complaint.lower() for sign in _DAMAGE):
        raise BadImage(f"JPEG data is damaged ({complaint.rpartition(': ')[2]})")
    has_end = data.rfind(_END_MARKER) > data.rfind(b"\xff\xda")
    if "premature end" not in complaint.lower():
        picture = _picture(_decode_leniently(data, options), info, "irregular-file")
        return picture._replace(tensorflow_agrees=info.is_usual and has_end)
    # A progressive file that is cut between two scans would decode too, only blurred.
    if info.frame_marker not in _SEQUENTIAL:
        raise cut_short("JPEG", data)
    try:
        pixels = _decode_strictly(bare + _END_MARKER, info)
    except ValueError:
        raise cut_short("JPEG", data) from None
    picture = _picture(pixels, info, "irregular-file")
    return picture._replace(tensorflow_agrees=False, flaw="the JPEG lacks its end marker")


def _without_notes(data: bytes) -> bytes:
    """Return the file without comments, application data and stray bytes in its header."""
    segments = list(_segments(data))
    kept = [data[start - 4 : end] for marker, start, end in segments if marker not in _NOTE_MARKERS]
    return b"".join([data[:2], *kept, data[data.find(b"\xff\xda", segments[-1][2]) :]])


def _complaint(data: bytes, info: JpegInfo) -> str | None:
    """Return libjpeg's complaint about a file, from a quick decode at an eighth of its size."""
    colours = "CMYK" if info.components == 4 else "GRAY"
    try:
        simplejpeg.decode_jpeg(data, colours, min_height=1, min_width=1, min_factor=8)
    except ValueError as error:
        return str(error)
    return None


def _picture(pixels: Array, info: JpegInfo, *conversions: str) -> DecodedImage:
    conversions += ("cmyk",) * (info.components == 4) + ("first-frame",) * info.has_more_frames
    return DecodedImage(pixels, info.orientation, conversions, info.is_usual)

"""Decodes PNG through libpng, which keeps 16-bit colour whole where Pillow does not."""

import logging
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import imagecodecs
from isal.isal_zlib import crc32

from recordsmith.images.exif import exif_orientation
from recordsmith.images.types import Array, BadImage, DecodedImage, DecodeOptions, Header, cut_short

# libpng remarks on harmless things, such as every interlaced file.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_SIGNATURE_BYTES = 8
_SHAPES_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_END = b"\0\0\0\0IEND\xaeB`\x82"
_BARE_OVERHEAD = 57
_CHUNK_HEADER = struct.Struct(">I4s")
_CHANNELS = {b"\x08\0": 1, b"\x08\4": 2, b"\x08\2": 3, b"\x08\6": 4}
"""This maps the header's bit depth and colour type to the number of channels."""
_SMALL_BYTES = 32 << 10


class _Chunk(NamedTuple):
    name: bytes
    whole: memoryview
    is_sound: bool


def read_header(data: bytes) -> Header:
    header = _first_chunk(data)
    return header._replace(orientation=_orientation(_chunks(data))) if b"eXIf" in data else header


def _first_chunk(data: bytes) -> Header:
    if len(data) < 33:
        raise cut_short("PNG", data)
    if data[12:16] != b"IHDR":
        raise BadImage("PNG does not begin with its header; Apple's CgBI variant is not supported")
    width, height, _, colour_type = struct.unpack_from(">IIBB", data, 16)
    return Header(height, width, colour_type in (0, 4))


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    header = _first_chunk(data)
    options.check(header.height, header.width)
    if _is_bare(data):
        pixels = imagecodecs.png_decode(data)
        return DecodedImage(pixels if pixels.ndim == 3 else pixels[..., None], 1, (), True)
    chunks = list(_chunks(data))
    names = {chunk.name for chunk in chunks}
    flaw = _flaw(chunks, data)
    # Text and profile chunks could only fail, or inflate to any size.
    kept = [_mended(chunk) for chunk in chunks if chunk.name in _SHAPES_PIXELS]
    pixels = imagecodecs.png_decode(b"".join((data[:_SIGNATURE_BYTES], *kept, _END)))
    # TensorFlow stops at a critical chunk, one with a capital, that it does not know.
    is_known = all(name in (*_SHAPES_PIXELS, b"IEND") or name[:1].islower() for name in names)
    return DecodedImage(
        pixels if pixels.ndim == 3 else pixels[..., None],
        _orientation(chunks) if b"eXIf" in names else 1,
        ("first-frame",) * (b"acTL" in names) + ("irregular-file",) * bool(flaw),
        tensorflow_agrees=is_known and not flaw and b"tRNS" not in names,
        flaw=flaw,
    )


def decode_together(files: Sequence[bytes]) -> Array | None:
    """Decode small files that share one header to N×H×W×C; None if any is unusual or damaged.

    libpng is slow to start and to inflate. So zlib-ng inflates each file, and libpng undoes the
    filters of them all as one tall picture. libdeflate and ISA-L are quicker still, but accept
    damaged streams that TensorFlow's zlib refuses.
    """
    head = files[0][:33]
    channels, is_interlaced = _CHANNELS.get(head[24:26]), head[28:29] != b"\0"
    if not channels or is_interlaced:
        return None
    width, height = struct.unpack_from(">II", head, 16)
    row_bytes = 1 + width * channels
    size = height * row_bytes
    if not 0 < size <= _SMALL_BYTES or not _is_bare(files[0]):
        return None
    if not all(f.startswith(head) and _has_bare_body(f) and _window(f) >= size for f in files):
        return None
    try:
        pictures = [imagecodecs.zlibng_decode(file[41:-16], out=size) for file in files]
        if {*map(len, pictures)} != {size}:
            return None
        # The filters of a picture's first row assume a row of zeros above it.
        rows = imagecodecs.deflate_encode(bytes(row_bytes).join([b"", *pictures]), level=0)
        header = struct.pack(">II", width, len(files) * (1 + height)) + head[24:29]
        chunks = framed_chunk(b"IHDR", header), framed_chunk(b"IDAT", rows), _END
        tall: Array = imagecodecs.png_decode(b"".join((head[:_SIGNATURE_BYTES], *chunks)))
    except (imagecodecs.ZlibngError, imagecodecs.PngError):
        return None
    return tall.reshape(len(files), 1 + height, width, channels)[:, 1:]


def _window(bare: bytes) -> int:
    """Return the size of window that a file's zlib header states, which only libpng enforces."""
    return 256 << (bare[41] >> 4)


def framed_chunk(name: bytes, content: bytes) -> bytes:
    checksum = crc32(content, crc32(name))
    return b"".join((len(content).to_bytes(4), name, content, checksum.to_bytes(4)))


def with_grey_palette(data: bytes) -> bytes:
    """Make a PNG with a palette decode to its indices times `grey_step`. Other files stay."""
    if not _has_palette(data):
        return data
    chunks = list(_chunks(data))
    if not all(_is_sound_palette(chunk) for chunk in chunks if chunk.name == b"PLTE"):
        return data  # Decoding it then reports the damage, which a new palette would hide.
    if data[24] <= 8 and _has_only_palette(chunks):  # As grey, it decodes in half the time.
        header = bytes(chunks[0].whole[8:-4])
        new = {b"IHDR": framed_chunk(b"IHDR", header[:9] + b"\0" + header[10:]), b"PLTE": b""}
    else:
        greys = bytes(index for index in range(1 << min(data[24], 8)) for _ in "rgb")
        new = {b"PLTE": framed_chunk(b"PLTE", greys)}
    return b"".join((data[:_SIGNATURE_BYTES], *(new.get(c.name, c.whole) for c in chunks)))


def grey_step(data: bytes) -> int:
    """Return the factor by which decoders spread a grey PNG of few bits over 0 to 255."""
    is_grey_png = data[12:16] == b"IHDR" and data[25] == 0
    return 255 // (2 ** data[24] - 1) if is_grey_png and data[24] < 8 else 1


def _is_sound_palette(chunk: _Chunk) -> bool:
    colours, spare_bytes = divmod(len(chunk.whole[8:-4]), 3)
    return chunk.is_sound and 1 <= colours <= 256 and not spare_bytes


def _has_only_palette(chunks: list[_Chunk]) -> bool:
    """Return whether a sound header and one palette are all that shapes the pixels."""
    names = [chunk.name for chunk in chunks if chunk.name in _SHAPES_PIXELS]
    return names[:2] == [b"IHDR", b"PLTE"] and {*names[2:]} == {b"IDAT"} and chunks[0].is_sound


def palette(data: bytes) -> bytes:
    """Return the red, green and blue of each index, or b'' if the PNG has no palette."""
    if not _has_palette(data):
        return b""
    chunks = list(_chunks(data))
    _flaw(chunks, data)  # Raises if the palette is damaged.
    return next((bytes(chunk.whole[8:-4]) for chunk in chunks if chunk.name == b"PLTE"), b"")


def _has_palette(data: bytes) -> bool:
    return data[12:16] == b"IHDR" and data[25:26] == b"\3"


def _is_bare(data: bytes) -> bool:
    """Return whether a PNG is just a sound header, one sound chunk of pixels and the end."""
    return (
        _has_bare_body(data)
        and data[8:12] == b"\0\0\0\x0d"
        and crc32(data[12:29]) == int.from_bytes(data[29:33])
    )


def _has_bare_body(data: bytes) -> bool:
    return (
        data[37:41] == b"IDAT"
        and int.from_bytes(data[33:37]) == len(data) - _BARE_OVERHEAD
        and data.endswith(_END)
        and crc32(memoryview(data)[37:-16]) == int.from_bytes(data[-16:-12])
    )


def _chunks(data: bytes) -> Iterator[_Chunk]:
    view, position = memoryview(data), _SIGNATURE_BYTES
    while position + 12 <= len(data):
        length, name = _CHUNK_HEADER.unpack_from(data, position)
        whole = view[position : position + length + 12]
        if len(whole) < length + 12:
            return
        yield _Chunk(name, whole, crc32(whole[4:-4]) == int.from_bytes(whole[-4:]))
        if name == b"IEND":
            return
        position += length + 12


def _flaw(chunks: list[_Chunk], data: bytes) -> str | None:
    """Return the flaw of a file whose pixels are provably whole, and raise any other fault."""
    unsound = {chunk.name for chunk in chunks if not chunk.is_sound}
    has_end = bool(chunks) and chunks[-1].name == b"IEND"
    if has_end and not unsound:
        return None
    for name in unsound & {b"IHDR", b"PLTE", b"tRNS"}:
        raise BadImage(f"PNG is damaged (its {name.decode()} chunk fails its checksum)")
    if not _is_whole_stream(b"".join(c.whole[8:-4] for c in chunks if c.name == b"IDAT")):
        raise BadImage("PNG data is damaged") if has_end else cut_short("PNG", data)
    if not has_end:
        return "the PNG lacks its end chunk"
    return "a PNG chunk fails its checksum" if unsound & {b"IDAT", b"IEND"} else None


def _is_whole_stream(compressed: bytes) -> bool:
    """Return whether the pixel data reaches its end and passes its own checksum."""
    stream = zlib.decompressobj()
    try:
        while not stream.eof and stream.decompress(compressed, 1 << 24):
            compressed = stream.unconsumed_tail
    except zlib.error:
        return False
    return stream.eof


def _mended(chunk: _Chunk) -> bytes | memoryview:
    if chunk.is_sound:
        return chunk.whole
    return bytes(chunk.whole[:-4]) + crc32(chunk.whole[4:-4]).to_bytes(4)


def _orientation(chunks: Iterable[_Chunk]) -> int:
    return exif_orientation(next((bytes(c.whole[8:-4]) for c in chunks if c.name == b"eXIf"), b""))

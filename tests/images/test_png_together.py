"""Small PNG files are decoded together only where each alone gives the same pixels."""

import struct
import zlib

import numpy as np
import png as pypng
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.images import png
from recordsmith.images.decode import decode
from recordsmith.images.types import BadImage, DecodeOptions

CHANNELS = {0: 1, 4: 2, 2: 3, 6: 4}
sides, colours = st.integers(1, 12), st.sampled_from(sorted(CHANNELS))


def filtered_rows(seed, height, width, colour):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 6, (height, 1 + width * CHANNELS[colour]), np.uint8) * 50
    rows[:, 0] = random.integers(0, 5, height)
    return rows.tobytes()


def file_of(stream, height, width, colour):
    header = struct.pack(">IIBBBBB", width, height, 8, colour, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + stream, b"IEND"
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def sound_files(*form):
    return [file_of(zlib.compress(filtered_rows(seed, *form)), *form) for seed in range(3)]


@given(sides, sides, colours)
def test_every_filter_gives_the_pixels_of_another_decoder(height, width, colour):
    files = sound_files(height, width, colour)
    expected = [[list(row) for row in pypng.Reader(bytes=file).read()[2]] for file in files]
    images = png.decode_together(files)
    assert images.shape == (3, height, width, CHANNELS[colour])
    assert images.reshape(3, height, -1).tolist() == expected


@settings(max_examples=600)
@given(
    st.tuples(sides, sides, colours),
    st.integers(0, 2),
    st.sampled_from(["rows", "stream", "file"]),
    st.tuples(st.integers(-20, 200), st.integers(0, 2), st.binary(max_size=2)),
)
def test_a_changed_file_is_declined_or_decoded_as_it_is_alone(form, victim, layer, change):
    def changed(data, own_layer):
        place, removed, added = change
        place %= len(data) + 1
        return data[:place] + added + data[place + removed :] if layer == own_layer else data

    files = sound_files(*form)
    stream = changed(zlib.compress(changed(filtered_rows(9, *form), "rows")), "stream")
    files[victim] = changed(file_of(stream, *form), "file")
    if (images := png.decode_together(files)) is not None:
        alone = [decode(file, DecodeOptions()) for file in files]
        assert images.tolist() == [one.pixels.tolist() for one in alone]
        assert not any(one.flaw for one in alone)


def test_no_flipped_bit_passes_that_zlib_refuses():
    """One bit turns the longest match into a forbidden symbol, which libdeflate reads alike."""
    rows = (b"\0" + b"\7" * 600) * 2
    sound = zlib.compress(rows)
    assert png.decode_together([file_of(sound, 2, 600, 0)]) is not None
    for bit in range(8 * len(sound)):
        stream = (int.from_bytes(sound) ^ 1 << bit).to_bytes(len(sound))
        if png.decode_together([file_of(stream, 2, 600, 0)]) is not None:
            assert len(zlib.decompress(stream)) == len(rows)


def test_a_stream_that_reaches_beyond_its_window_is_declined():
    rows = (b"\0" + np.random.default_rng(0).bytes(400)) * 2
    file = file_of(b"\x08\x1d" + zlib.compress(rows)[2:], 2, 400, 0)
    with pytest.raises(BadImage):
        decode(file, DecodeOptions())
    assert png.decode_together([file]) is None

"""Masks keep their values through the quick decoders and the quick encoder."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from recordsmith.images import masks, png
from recordsmith.images.encode import to_mask_png
from recordsmith.images.types import BadImage
from recordsmith.schema import masks as stored
from recordsmith.schema.faults import RecordFault
from tests.sources.masks.helpers import with_palette
from tests.support import image_bytes

sides = st.integers(1, 6)
few_values = st.sampled_from([0, 1, 200, 255])


@given(arrays(np.uint8, st.tuples(sides, sides), elements=few_values))
def test_pillow_reads_an_encoded_mask_back(labels):
    image = Image.open(io.BytesIO(to_mask_png(labels)))
    assert image.mode == "L"
    np.testing.assert_array_equal(image, labels)


def test_a_mask_is_encoded_alike_at_any_address():
    """Threads that live at the same time have their own stacks and heaps."""
    labels, together = np.array([[0, 0, 0, 2, 2, 2]] * 6, np.uint8), threading.Barrier(200)

    def encode(_):
        together.wait()
        return to_mask_png(labels)

    with ThreadPoolExecutor(together.parties) as threads:
        assert len(set(threads.map(encode, range(together.parties)))) == 1


@given(arrays(np.uint8, st.tuples(sides, sides, st.sampled_from([3, 4])), elements=few_values))
def test_the_runs_of_a_colour_mask_hold_the_colour_of_every_pixel(pixels):
    colours = pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1])
    if pixels.shape[2] == 4:
        colours[pixels[..., 3] == 0] = masks.TRANSPARENT
    mask = masks.decode_mask_file(image_bytes(pixels), 100)
    cached = masks.Mask.from_bytes(mask.to_bytes())
    np.testing.assert_array_equal(cached.painted(np.array(cached.values)), colours)
    flat, counts = colours.ravel(), (mask.values, mask.pixel_counts())
    np.testing.assert_array_equal(counts, np.unique(flat, return_counts=True))
    firsts = flat[np.diff(flat, prepend=-1) != 0]
    np.testing.assert_array_equal(mask.run_counts(), np.unique(firsts, return_counts=True)[1])


@given(arrays(np.uint8, st.tuples(sides, sides), elements=few_values), st.booleans())
def test_a_file_stands_only_for_the_grey_levels_that_it_holds(pixels, has_palette):
    colours = [(255 - n, n, 7) for n in range(256)]
    file = with_palette(pixels, colours) if has_palette else image_bytes(pixels)
    mask = masks.decode_mask_file(file, 100)
    grey = np.array(Image.open(io.BytesIO(file)).convert("L"))
    for labels in pixels, pixels.T, pixels[::-1], pixels // 2, pixels.reshape(1, -1):
        expected = not has_palette and np.array_equal(grey, labels)
        assert mask.is_stored_as(labels) == expected
        assert masks.Mask.from_bytes(mask.to_bytes()).is_stored_as(labels) == expected


@given(st.sampled_from([1, 2, 4, 8]), st.booleans(), st.data())
def test_a_palette_mask_decodes_to_its_indices(bits, is_transparent, data):
    values = st.integers(0, 2**bits - 1)
    indices = data.draw(arrays(np.uint8, st.tuples(sides, sides), elements=values))
    options = {"bits": bits} | ({"transparency": 0} if is_transparent else {})
    file = with_palette(indices, [(255 - n, n, 7) for n in range(2**bits)], **options)
    mask = masks.decode_mask_file(file, 100)
    np.testing.assert_array_equal(mask.painted(np.array(mask.values)), indices)
    np.testing.assert_array_equal(stored.decode_mask(stored.StoredMask(file), 100), indices)


@pytest.mark.parametrize(
    "palette",
    [
        png.framed_chunk(b"PLTE", bytes(6))[:-1] + b"?",
        *(png.framed_chunk(b"PLTE", bytes(size)) for size in (0, 4, 771)),
    ],
    ids=["checksum", "empty", "cut", "too long"],
)
def test_a_damaged_palette_is_not_hidden_by_the_grey_one(tf, palette):
    sound = with_palette(np.eye(4, dtype=np.uint8), [(0, 0, 0), (200, 0, 0)], bits=8)
    file = sound[:33] + palette + sound[sound.index(b"IDAT") - 4 :]
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.decode_png(file)
    with pytest.raises(BadImage):
        masks.decode_mask_file(file, 100)
    with pytest.raises(RecordFault, match="the mask does not decode"):
        stored.decode_mask(stored.StoredMask(file), 100)

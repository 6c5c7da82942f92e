"""A box ends up around the pixels of its object, whichever steps its picture needs."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from recordsmith.images.geometry import Transform
from recordsmith.packing.writing.boxes import CUT_AWAY, StatedBoxes, move_boxes

HEIGHT, WIDTH = 6, 9


def spans(length):
    return st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)


def extent(pixels):
    rows, columns = pixels.nonzero()
    return np.array([rows.min(), columns.min(), rows.max() + 1, columns.max() + 1])


def upright(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(image))


def with_margin(pixels, margin):
    """Pad every side, or crop it if the margin is negative."""
    return np.pad(pixels, margin) if margin >= 0 else pixels[-margin:margin, -margin:margin]


@given(
    spans(HEIGHT),
    spans(WIDTH),
    st.integers(1, 8),
    st.integers(-2, 2),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
@settings(max_examples=300)
def test_a_box_is_the_extent_of_its_moved_pixels(rows, columns, orientation, margin, choices):
    in_pixels, is_as_stored, is_turned = choices
    stored = np.zeros((HEIGHT, WIDTH), np.uint8)
    stored[slice(*rows), slice(*columns)] = 1
    annotated = stored if is_as_stored else upright(stored, orientation)
    turned = upright(stored, orientation) if is_turned else stored
    final = with_margin(turned, margin)

    corners = extent(annotated) / (1 if in_pixels else np.tile(annotated.shape, 2))
    box = (0, b"cat", corners.tolist(), math.nan, (), 1)
    stated = StatedBoxes(annotated.shape, in_pixels, is_as_stored, False, "a, line", [box])
    transform = Transform(stored.shape, orientation, is_turned, turned.shape, final.shape)
    moved = move_boxes(stated, transform)

    if final.any():
        expected = [*extent(final) / np.tile(final.shape, 2), final.sum()]
        assert [row[3:] for row in moved.rows] == [pytest.approx(expected)]
    else:
        assert (moved.rows, moved.conversions) == ([], [CUT_AWAY])

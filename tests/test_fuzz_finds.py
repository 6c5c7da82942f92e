"""Inputs that `make fuzz` found, cut down to what matters."""

import pickle
import struct
import tracemalloc

import pytest

from recordsmith.errors import DataError
from recordsmith.schema import writing
from tests.fuzz import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_takes_its_seeds(name):
    """Each target has its own assertions, which seeds that were all refused would never reach."""
    *others, sound = TARGETS[name].seeds()
    TARGETS[name].parse(sound)
    for seed in others:
        TARGETS[name].attempt(seed)


def test_a_record_like_ours_whose_image_length_has_over_64_bits():
    head = writing.head_of(1, (2, 1, 3), "png", 5, 6)
    TARGETS["example"].parse(
        head.before_source + b"a.png" + head.before_image[:-1] + b"\xff" * 9 + b"\x7fpixels"
    )


def test_a_pickle_that_asks_for_a_huge_memo():
    content = b"\x80\x02}" + pickle.LONG_BINPUT + struct.pack("<I", 2**23) + pickle.STOP
    tracemalloc.start()
    try:
        TARGETS["cifar"].attempt(b"\0" + content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50 << 20


def test_a_zip_that_lacks_bytes_in_its_middle():
    (whole,) = TARGETS["zip"].seeds()
    with pytest.raises(DataError, match="damaged or cut"):
        TARGETS["zip"].parse(whole[:50] + whole[60:])


def test_a_path_whose_folder_is_too_long_to_exist():
    with pytest.raises(DataError):
        TARGETS["table"].parse(b"file,label\n" + b"x" * 300 + b"/a.png,cat\n")


def test_a_zip_member_whose_name_begins_with_a_zero_byte():
    (whole,) = TARGETS["zip"].seeds()
    TARGETS["zip"].attempt(whole.replace(b"a/1.png", b"\0/1.png"))

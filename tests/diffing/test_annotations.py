"""`diff` on boxes and masks."""

import numpy as np
import pytest

import recordsmith
from tests.support import image_bytes, put, run
from tests.verifying.annotated import CAT, DOG, LABEL, boxed, masked, stripes, without, write


def differences(old, new):
    found = recordsmith.diff(write("old", train=old), write("new", train=new))
    return {kind: count for kind, count in found.counts.items() if count}


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (boxed(0, CAT), "fewer boxes"),
        (boxed(0), "fewer boxes"),
        (boxed(0, CAT, DOG, DOG), "more boxes"),
        (boxed(0, CAT, (1, *DOG[1:])), "boxes of other classes"),
        (boxed(0, CAT, (*DOG[:4], 0.999)), "boxes moved or resized"),
        (boxed(0, CAT, DOG) | {"image/object/is_crowd": [0, 1]}, "boxes with other flags"),
        (boxed(0, CAT, (*DOG[:4], 7.0)), "boxes → none, or unreadable"),
    ],
    ids=range(7),
)
def test_other_boxes_relabel_a_record(record, words):
    same = boxed(1, CAT, DOG)
    assert differences([boxed(0, CAT, DOG), same], [record, same]) == {"relabelled": 1}
    assert f"1  {words}  0.png" in run("diff", "old", "new").out


def test_a_case_has_the_boxes():
    differences([boxed(0, DOG)], [boxed(0, DOG, CAT) | {"image/object/difficult": [1, 0]}])
    assert run("diff", "old", "new", "--json").json["relabelled"][0]["new"]["target"] == [
        {"class": "cat", "box": [*CAT[1:]]},
        {"class": "dog", "box": [*DOG[1:]], "difficult": True},
    ]


def test_order_rounding_and_numbers_relabel_no_boxes():
    left, right = (1, 0.03125, 0.0, 0.5, 0.25), (1, 0.03125, 0.5, 0.5, 0.75)
    rounded = (1, 0.0312503, *left[2:])
    new = boxed(0, DOG, right, rounded) | {LABEL: [1, 2, 2], "image/object/is_crowd": [0, 0, 0]}
    assert differences([boxed(0, left, right, DOG)], [new]) == {"renumbered": 2}


def test_names_alone_equal_their_labels():
    assert differences([boxed(0, DOG)], [without(boxed(0, DOG), LABEL)]).keys() <= {"renumbered"}
    assert differences([boxed(0, CAT, DOG)], [without(boxed(0, CAT, DOG), LABEL)]) == {}


@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (stripes(1, 0, 0, 255), "mask redrawn"),
        (stripes(0, 0, 2, 255), "other classes in the mask"),
        (stripes(0, 0, 1, 255).reshape(6, 4, 1), "a mask of another size"),
    ],
)
def test_another_mask_relabels_a_record(mask, words):
    assert differences([masked(0, stripes(0, 0, 1, 255))], [masked(0, mask)]) == {"relabelled": 1}
    assert words in run("diff", "old", "new").out
    assert recordsmith.diff("old", "new").relabelled[0].old.target == {"0": 12, "1": 6}


def test_other_bytes_and_numbers_relabel_no_mask():
    put("old/labels.txt", b"soil\ncrop\n")
    put("new/labels.txt", b"crop\nsoil\n")
    deep = image_bytes(stripes(1, 1, 0, 255).astype(np.uint16))
    assert differences([masked(0, stripes(0, 0, 1, 255))], [masked(0, deep)]) == {"renumbered": 2}

"""Checks boxes and masks. What makes one unusable is noted earlier, while it is read."""

from collections.abc import Iterator

import numpy as np

from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions

_LEAST_SIDE = 2 - 0.01
"""A box needs two pixels, less what float32 may lose of them."""


def odd_boxes(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield a violation for each record with tiny or repeated boxes, which names the first."""
    if (boxes := evidence.boxes) is None:
        return
    values, owners = boxes.values, boxes.owners
    numbers = np.arange(len(values)) - boxes.bounds[owners]
    is_small = np.minimum(values["height"], values["width"]) < _LEAST_SIDE
    odd = np.flatnonzero(is_small | (values["first"] != numbers))
    rows, firsts, counts = np.unique(owners[odd], return_index=True, return_counts=True)
    for row, box, count in zip(rows.tolist(), odd[firsts], counts.tolist(), strict=True):
        more = f"; {count:,} of the record's boxes are odd" if count > 1 else ""
        message = f"box {numbers[box]} {_oddity(*values[box].tolist())}{more}"
        yield Violation("odd-box", message, evidence.places(row))


def _oddity(height: float, width: float, first: int) -> str:
    if height == 0 or width == 0:
        return "is empty"
    if min(height, width) < _LEAST_SIDE:
        return f"is only {width:.4g} wide and {height:.4g} high, in pixels"
    return f"repeats box {first}"


def no_boxes(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield a violation if no record has a box, unless the dataset is a test set or unlabelled."""
    if evidence.boxes is None or len(evidence.boxes.values) or NO_LABEL in evidence.labels:
        return
    is_test_set = not evidence.dataset.manifest and [*evidence.split_names] == ["test"]
    is_unlabelled = evidence.dataset.manifest and (evidence.labels < 0).all()
    if evidence.records and not (is_test_set or is_unlabelled):
        yield Violation("empty", "no record has a box")


def without_mask(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for split, place in evidence.without_target():
        yield Violation("mask", f"it has no mask, unlike others in {split}", (place,))

"""Checks for raw pixels that were written in one order and are read in another."""

from collections.abc import Iterator

import numpy as np

from recordsmith.images.layouts import LAYOUTS, Layout, smoothest_layouts
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import NOTHING_TO_REMOVE, Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions


def _layouts(images: Array) -> Array:
    """Return each image's best layout if read channels-last and channels-first, and its shape."""
    rows = np.empty((len(images), 5), np.uint16)
    for column, channels_first in enumerate((False, True)):
        rows[:, column] = smoothest_layouts(images, read_as=Layout(channels_first))
    rows[:, 2:] = [min(side, 0xFFFF) for side in images.shape[1:]]
    return rows


LAYOUT = Measure("layout", _layouts, np.asarray, only_raw=True)


def is_scrambled(evidence: Evidence) -> Array:
    """Return for each measured record whether another layout fits its pixels better."""
    rows, read_as = evidence.measure(LAYOUT), _read_as(evidence)
    if rows is None:
        return np.zeros(len(evidence.measured), bool)
    result: Array = rows[:, int(read_as.channels_first)] != LAYOUTS.index(read_as)
    return result


def is_misread(evidence: Evidence) -> bool:
    """Return whether most records are scrambled, so that the whole dataset is read wrongly."""
    return bool(2 * is_scrambled(evidence).sum() > len(evidence.measured))


def scrambled(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    rows, found = evidence.measure(LAYOUT), np.flatnonzero(is_scrambled(evidence))
    if rows is None:
        return
    layouts = rows[:, int(_read_as(evidence).channels_first)]
    if is_misread(evidence):
        alike = found[layouts[found] == np.bincount(layouts[found]).argmax()]
        layout, shape = LAYOUTS[layouts[alike[0]]], tuple(rows[alike[0], 2:].tolist())
        message = (
            f"{len(alike):,} of {len(rows):,} pictures are far smoother {_how(evidence, layout)}; "
            f"keep the records, and {_mend_all(evidence, options, layout, shape)}"
        )
        places = evidence.places(evidence.measured[alike[0]])
        yield Violation("scrambled", message, places, remedy=NOTHING_TO_REMOVE)
        return
    for n in found.tolist():
        layout, shape = LAYOUTS[layouts[n]], tuple(rows[n, 2:].tolist())
        message = (
            f"unlike most, it is far smoother {_how(evidence, layout)}, as it would be read "
            f"{_flags(evidence, layout, shape)}; write it again as the others are, or leave it out"
        )
        yield Violation("scrambled", message, evidence.places(evidence.measured[n]))


def _read_as(evidence: Evidence) -> Layout:
    return Layout(bool(evidence.schema.image and evidence.schema.image.channels_first))


def _how(evidence: Evidence, layout: Layout) -> str:
    order = "channels-first" if layout.channels_first else "channels-last"
    ways = [order] * (layout.channels_first != _read_as(evidence).channels_first)
    return " and ".join(ways + ["with height and width swapped"] * layout.is_swapped)


def _flags(evidence: Evidence, layout: Layout, shape: Shape) -> str:
    order = f"{'with' if layout.channels_first else 'without'} --channels-first"
    flags = [order] * (layout.channels_first != _read_as(evidence).channels_first)
    swapped = f"with --shape {shape[1]}x{shape[0]}x{shape[2]}"
    return " and ".join(flags + [swapped] * layout.is_swapped)


def _mend_all(evidence: Evidence, options: VerifyOptions, layout: Layout, shape: Shape) -> str:
    field, flags = evidence.schema.image, _flags(evidence, layout, shape)
    has_one_shape = {*evidence.shapes} <= {shape, (shape[1], shape[0], shape[2])}
    if layout.is_swapped and (not has_one_shape or (field and field.has_own_shape)):
        return "swap the height and width that their writer stores, which --shape cannot do here"
    if _read_as(evidence).channels_first and not (layout.channels_first or options.channels_first):
        return "have their writer store the shape as H×W×C"
    if evidence.schema.is_ours:
        return f"mend their source and pack again; if that came from TFRecords, read those {flags}"
    return f"read them {flags}"

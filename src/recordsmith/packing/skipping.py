"""Decides whether a pack may go on without its bad images and bad boxes."""

from collections.abc import Mapping, Sequence

import numpy as np

from recordsmith.dataset.manifest import Manifest, Skipped
from recordsmith.dataset.naming import in_split_order, usual_split
from recordsmith.errors import DataError
from recordsmith.images.pipeline import DARK_16_BITS, DARK_UNDER, TO_8_BITS, are_mostly_dark
from recordsmith.packing.plan import Plan
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.sources.advice import MISREAD
from recordsmith.sources.source import (
    Source,
    by_reason,
    examples_of,
    nothing_to_pack,
    skipped_lines,
)
from recordsmith.text import listed

_FEW_IMAGES, _FEW_BOXES, _MISREAD_SHARE = 4, 3, 0.25
_MISREAD_BOXES = (
    "The source was probably misread. Compare its numbers with those that docs/boxes-and-masks.md "
    "gives for its format: a table has one box in each row, and its header tells corners from "
    "sizes. docs/from-python.md shows how to pack any other form."
)
_FIX = "Fix them, or rerun with {}; any finished work is kept."


def check_faults(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    skipped = faults.skipped
    if len(skipped) == plan.wanted:
        raise nothing_to_pack("the source", skipped)
    _check_bad_images(plan, skipped, consequence)
    if not plan.may_blacken:
        _check_depth(faults.conversions)
    if plan.source.objects and not plan.is_copy:
        _check_boxes(plan, faults, consequence)


def _check_depth(conversions: Mapping[str, int]) -> None:
    """Refuse to blacken the 12-bit values that scanners and microscopes store in 16-bit files."""
    if are_mostly_dark(conversions):
        dark, deep = conversions[DARK_16_BITS], conversions[TO_8_BITS]
        raise DataError(
            f"{dark:,} of {deep:,} 16-bit images have no value above {DARK_UNDER - 1}, and would "
            "be nearly black in 8 bits; nothing was published",
            advice="Keep their values with --dtype uint16, or their high bytes with --dtype uint8.",
        )


def _check_boxes(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    assert plan.source.objects
    bad, total = sorted(faults.bad_boxes), len(plan.source.objects.boxes.values)
    kept = faults.boxes if isinstance(faults, EncodeStats) else total - len(bad)
    if bad and (plan.options.on_bad_box == "fail" or not kept):
        message = f"{len(bad):,} of {total:,} boxes cannot be used; {consequence}"
        # A box's reason begins with the name of its file, which could keep like ones apart.
        reasons = [Skipped(name, why.rpartition(": the box")[2]) for name, why in bad]
        sign = _one_reason(reasons, _FEW_BOXES, total) or ("" if kept else "None is left.")
        raise _refusal(message, bad, _FIX.format("--on-bad-box drop"), sign, _MISREAD_BOXES)
    if not kept and any(map(plan.is_labelled, plan.splits)):
        raise DataError(
            f"no image has a box; {consequence}",
            advice="Check that the annotations belong to these images, and that no option, such "
            "as --rename-class or a crop by --fit, removes all the boxes.",
        )


def _check_bad_images(plan: Plan, skipped: Sequence[Skipped], consequence: str) -> None:
    limit = plan.options.skip_limit
    count = f"{len(skipped):,} of {plan.wanted:,} images cannot be read"
    if skipped and plan.options.on_error == "fail":
        message = f"{count}; {consequence}"
        advice = _FIX.format("--on-error skip")
    elif limit and len(skipped) > limit.of(plan.wanted):
        message = f"{count}, more than --max-skipped {limit}; {consequence}"
        advice = "Fix them, or raise the limit."
    else:
        return
    if lost := _lost_parts(plan.source, {row.source for row in skipped}):
        sign = f"Without them, nothing is left of {listed(lost)}."
    else:
        sign = _one_reason(skipped, _FEW_IMAGES, plan.wanted)
    raise _refusal(message, skipped, advice, sign, MISREAD)


def _one_reason(bad: Sequence[Skipped], few: int, total: int) -> str:
    """Say how many fail for one reason, if they are too many for stray faults; or return ''."""
    alike = len(by_reason(bad)[0])
    return f"{alike:,} fail for one reason." if alike >= max(few, _MISREAD_SHARE * total) else ""


def _refusal(
    message: str, bad: Sequence[Skipped], advice: str, sign: str, misread: str
) -> DataError:
    """Give the `advice` for stray faults, unless there is a `sign` that the source was misread."""
    if sign:
        return DataError(message, examples_of(bad), f"{sign} {misread}")
    return DataError(message, skipped_lines(bad), advice)


def _lost_parts(source: Source, bad: set[str]) -> list[str]:
    """Name the splits and the classes that have only bad images."""
    is_bad = np.array([name in bad for name in source.names()], bool)
    rest = source.dropping(np.flatnonzero(is_bad))
    # Rejected images are no items, so only their folders tell what they belonged to.
    names = [row.source for row in source.rejected]
    folders = {folder for name in names for folder in name.split("/")[:-1]}
    splits = source.splits.keys() - rest.splits.keys()
    good = {folder for name in rest.names() for folder in name.split("/")[:-1]}
    splits.update(filter(None, map(usual_split, folders - good)))
    had, left = ({*one.present_labels().tolist()} for one in (source, rest))
    return [
        *(f"the split {name}" for name in in_split_order(splits - rest.splits.keys())),
        *(
            f"the class {name}"
            for label, name in source.class_table().items()
            if label not in left and (label in had or name in folders)
        ),
    ]

"""Bad images and bad boxes: whether a pack may go on without them."""

import re
from collections import Counter

from recordsmith.dataset.manifest import Manifest
from recordsmith.errors import DataError
from recordsmith.packing.plan import Plan
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.sources.source import nothing_to_pack, skipped_lines

_FEW_BOXES, _MISREAD_SHARE = 3, 0.25
_MISREAD_BOXES = (
    "So many fail that the source was probably misread. Compare its numbers with those that "
    "docs/boxes-and-masks.md gives for its format: a table has one box in each row, and its "
    "header tells corners from sizes. docs/python.md shows how to pack any other form."
)


def check_faults(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    skipped = faults.skipped
    if len(skipped) == plan.wanted:
        raise nothing_to_pack("the source", skipped)
    limit = plan.options.skip_limit
    count = f"{len(skipped):,} of {plan.wanted:,} images cannot be read"
    if skipped and plan.options.on_error == "fail":
        advice = "Fix them, or rerun with --on-error skip; the finished work is kept."
        raise DataError(f"{count}; {consequence}", skipped_lines(skipped), advice)
    if limit and len(skipped) > limit.of(plan.wanted):
        message = f"{count}, more than --max-skipped {limit}; {consequence}"
        raise DataError(message, skipped_lines(skipped), "Fix them, or raise the limit.")
    if plan.source.objects and not plan.is_copy:
        _check_boxes(plan, faults, consequence)


def _check_boxes(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    assert plan.source.objects
    bad, total = sorted(faults.bad_boxes), len(plan.source.objects.boxes.values)
    kept = faults.boxes if isinstance(faults, EncodeStats) else total - len(bad)
    if bad and (plan.options.on_bad_box == "fail" or not kept):
        message = f"{len(bad):,} of {total:,} boxes cannot be used; {consequence}"
        # A reason stands between the box's own numbers and its image's size.
        reasons = Counter(re.sub(r".*: the box( \(.*\))?|, which .*", "", why) for _, why in bad)
        if kept and max(reasons.values()) < max(_FEW_BOXES, _MISREAD_SHARE * total):
            advice = "Fix them, or rerun with --on-bad-box drop; the finished work is kept."
            raise DataError(message, skipped_lines(bad), advice)
        raise DataError(message, skipped_lines(bad), _MISREAD_BOXES)
    if not kept and any(map(plan.is_labelled, plan.splits)):
        raise DataError(
            f"no image has a box; {consequence}",
            advice="Check that the annotations belong to these images, and that no option, such "
            "as --rename-class or a crop by --fit, removes all the boxes.",
        )

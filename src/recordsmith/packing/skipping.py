"""Bad images and bad boxes: whether a pack may go on without them."""

from recordsmith.dataset.manifest import Manifest
from recordsmith.errors import DataError
from recordsmith.packing.plan import Plan
from recordsmith.packing.writing.stats import EncodeStats
from recordsmith.sources.source import nothing_to_pack, skipped_lines


def check_faults(plan: Plan, faults: Manifest | EncodeStats, consequence: str) -> None:
    skipped, bad_boxes = faults.skipped, sorted(faults.bad_boxes)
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
    if bad_boxes and plan.options.on_bad_box == "fail":
        message = f"{len(bad_boxes):,} of the boxes cannot be used; {consequence}"
        advice = "Fix them, or rerun with --on-bad-box drop; the finished work is kept."
        raise DataError(message, skipped_lines(bad_boxes), advice)

"""Notes what a comparison could not see, so that 'no differences' is not over-trusted."""

from collections.abc import Iterator

import numpy as np

from recordsmith.diffing.entries import BROKEN, NO_PIXELS, NOT_YET_DECODED
from recordsmith.diffing.side import Side
from recordsmith.options import REGRESSION
from recordsmith.schema.stored import MASK_FORMAT_KEY
from recordsmith.text import counted, listed


def notes_on(old: Side, new: Side, *, could_pair: bool) -> Iterator[str]:
    """Yield the notes on a comparison. `could_pair` means that records were removed and added."""
    if could_pair and _share_no_form(old, new):
        yield "All images differ in size or type, so a renamed one counts as removed and added."
    before, now = [*_notes(old)], [*_notes(new)]
    for note in dict.fromkeys(before + now):
        whose = "OLD" if note not in now else "NEW" if note not in before else "Each"
        yield f"{whose} {note}"
    if further := sorted(_further_features(old) | _further_features(new)):
        yield f"These features are not compared: {listed(further)}."


def _share_no_form(*sides: Side) -> bool:
    old, new = (set(np.unique(side.rows["form"]).tolist()) for side in sides)
    return not old & new and not (old | new) & {NO_PIXELS, NOT_YET_DECODED}


def _notes(side: Side) -> Iterator[str]:
    schema, rows = side.schema, side.rows
    if not schema.image:
        yield "has no feature that looks like an image, so all its features stand in for one."
    elif not schema.image.knows_pixels:
        yield "does not store its shape, so values are compared. Give --shape and --dtype."
    if schema.image and (count := int(np.sum(rows["name"] == 0))):
        yield (
            f"has {counted(count, 'record')} without a name. If their pixels change, they count as "
            "removed and added."
        )
    if schema.task not in (None, REGRESSION) and not side.classes:
        yield "has no class names, so labels are compared by number, and none shows as renumbered."
    if count := int(np.sum(rows["form"] == BROKEN)):
        yield f"has {counted(count, 'unreadable image')}, compared by bytes; `verify` tells more."
    if count := side.entries.unreadable_targets:
        what = "unreadable annotation" if schema.is_annotated else "unreadable label"
        yield f"has {counted(count, what)}, taken as none; `verify` tells more."


def _further_features(side: Side) -> set[str]:
    schema = side.schema
    if not schema.image:
        return set()
    read = {schema.image.key, schema.source_key, *schema.describing_keys, MASK_FORMAT_KEY}
    return side.entries.features - read - set(side.settings.columns)

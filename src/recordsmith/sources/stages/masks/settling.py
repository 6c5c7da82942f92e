"""Reads the masks of all the sources, and gives each image the classes that its mask holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.context import Context
from recordsmith.sources.items.joined import JoinedItems
from recordsmith.sources.items.masked import MaskedItems
from recordsmith.sources.source import Draft, Source
from recordsmith.sources.stages.masks.numbering import NO_CLASS, number_values
from recordsmith.sources.stages.masks.survey import Survey, survey
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import from_bytes, listed


def settle_mask_values(
    drafts: Sequence[Draft], context: Context
) -> tuple[list[Draft], dict[int, str] | None]:
    """Return the drafts with their targets, and the table of --classes if that is a legend."""
    masked = {
        place: draft.source.items.masks
        for place, draft in enumerate(drafts)
        if isinstance(draft.source.items, MaskedItems)
    }
    masks = JoinedItems.of([*masked.values()], [b""] * len(masked))
    found = survey(masks, context.options, context.scratch)
    where = listed(drafts[place].location for place in masked)
    if len(found.faults) == len(masks):
        first = from_bytes(masks.take(np.array([0])).sources()[0])
        raise DataError(
            f"no mask of {where} can be used. {first}: {found.faults[0]}",
            advice="Save the masks as PNG, straight from the tool that drew them, and without "
            f"smoothing; or threshold them yourself: {FROM_PYTHON}",
        )
    legends = {
        tree.shown(file.name): (tree, file) for n in masked for tree, file in drafts[n].legends
    }
    meanings = number_values(found.values, [*legends.values()], where, context)
    numbers = np.array(meanings.numbers, np.int64)[found.places]
    used = sorted(set(meanings.numbers) - {NO_CLASS})
    result = [*drafts]
    for owner, place in enumerate(masked):
        source = _with_values(drafts[place].source, found, numbers, masks.owners == owner)
        classes = meanings.classes._replace(used=used)
        result[place] = drafts[place]._replace(source=source, classes=classes)
    return result, dict(meanings.classes.names) if meanings.is_given else None


def _with_values(source: Source, found: Survey, numbers: Numbers, is_own: Numbers) -> Source:
    """Give a source the targets of the masks that `is_own` marks. `numbers` are the classes."""
    own, items = np.flatnonzero(is_own), source.items
    assert isinstance(items, MaskedItems)
    faults = {row: found.faults[n] for row, n in enumerate(own.tolist()) if n in found.faults}
    bad = np.array([*faults], np.int64)
    names = zip(source.names(bad), items.masks.take(bad).sources(), faults.values(), strict=True)
    rejected = [Skipped(name, f"its mask {from_bytes(mask)}: {why}") for name, mask, why in names]
    source = replace(
        source,
        items=replace(items, hashes=found.hashes[own], decoded=found.decoded.take(own)),
        target=found.raw.with_values(numbers).where(numbers != NO_CLASS).take(own),
        mask_values=found.raw.where(numbers != NO_CLASS).take(own),
        rejected=(*rejected, *source.rejected),
    ).dropping(bad)
    assert isinstance(source.items, MaskedItems)
    sizes = source.items.sizes().sum() + source.items.masks.sizes().sum()
    return replace(source, input_bytes=int(sizes))

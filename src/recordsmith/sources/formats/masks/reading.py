"""From a tree of images and masks to a source."""

from collections.abc import Iterable

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.options import SEGMENTATION
from recordsmith.sources.formats.declared_splits import declared_names
from recordsmith.sources.formats.image_lists import (
    left_out_warnings,
)
from recordsmith.sources.formats.masks.finding import top_of
from recordsmith.sources.formats.masks.layout import Pairs, find_pairs
from recordsmith.sources.formats.masks.numbering import NO_CLASS, numbering
from recordsmith.sources.formats.masks.survey import Survey, survey
from recordsmith.sources.items import FileItems
from recordsmith.sources.masked_items import MaskedItems
from recordsmith.sources.source import Source, splits_of_runs
from recordsmith.sources.tree.files import Files
from recordsmith.sources.walk import Walk
from recordsmith.text import listed


def read(walk: Walk, *, is_sure: bool) -> Source | None:
    """Unless `is_sure`, --annotations may mean boxes."""
    options = walk.options
    pairs = find_pairs(walk, is_asked=options.format == "masks" or options.task == SEGMENTATION)
    if pairs and pairs.images:
        return _source(walk, pairs)
    # SPLIT=SOURCE may name images that have no masks, such as those of a test set.
    if is_sure and pairs and not (options.split and options.annotations):
        raise _no_pairs(walk, pairs)
    if is_sure and walk.root.has_pictures and not options.split:
        raise DataError(
            f"{walk.tree.location} holds images, but no masks were found",
            advice="Put them in a folder 'masks' beside a folder 'images', or beside the images "
            "as NAME_mask.png; or give their folder as --annotations.",
        )
    return None


def _no_pairs(walk: Walk, pairs: Pairs) -> DataError:
    return DataError(
        f"{walk.tree.location}: no image has a mask of its name",
        [
            f"images: {listed((name for name, _ in pairs.left_out), 3)}",
            f"masks: {listed((name for name, _ in pairs.rejected), 3)}",
        ],
        advice="Name each mask like its image, as 17.png or 17_mask.png for 17.jpg. If the "
        "folders are classes, give --source-format folders.",
    )


def _source(walk: Walk, pairs: Pairs) -> Source:
    top = top_of(walk.root)
    hidden, walks = top if walk.tree.is_archive else "", [walk]
    walks += [] if pairs.mask_walk is walk else [pairs.mask_walk]
    masks = FileItems(pairs.mask_walk.tree.reader, Files.of(pairs.masks), hidden=hidden)
    found = survey(masks, walk.options)
    rejected = [*_bad_masks(pairs, found, hidden), *pairs.rejected]
    rejected += [row for one in walks for node in one.root.all() for row in node.rejected]
    numbered = numbering(found.values, walks)
    labels = np.array(numbered.labels, np.int64)[found.places]
    good = np.delete(np.arange(len(masks)), [*found.faults])
    items = MaskedItems(
        walk.tree.reader,
        Files.of(pairs.images),
        stack_names=_former_names(walk, pairs, hidden),
        hidden=hidden,
        masks=masks,
        hashes=found.hashes,
    ).take(good)
    left_out = _unwrapped(pairs.left_out, hidden)
    return Source(
        format="masks",
        items=items,
        labels=np.zeros(len(good), np.int64),
        splits=splits_of_runs([(pairs.splits[number], 1) for number in good.tolist()]),
        classes=numbered.classes,
        input_bytes=int(items.sizes().sum() + items.masks.sizes().sum()),
        task=SEGMENTATION,
        target=found.raw.with_values(labels).where(labels != NO_CLASS).take(good),
        mask_values=found.raw.where(labels != NO_CLASS).take(good),
        rejected=(*_unwrapped(rejected, hidden),),
        left_out=(*left_out,),
        passed_over=dict(+walk.passed_over),
        warnings=(
            *dict.fromkeys(walk.warnings),
            *left_out_warnings(left_out, "a mask"),
            *numbered.warnings,
        ),
        detail=numbered.detail,
        wrapper="" if hidden else top,
    )


def _former_names(walk: Walk, pairs: Pairs, hidden: str) -> list[str] | None:
    """Those that unpacked images had in their records, unless two would now have the same."""
    former = declared_names(walk.tree, walk.others())
    names = [hidden + former[f.name] if f.name in former else f.name for f in pairs.images]
    return names if former and len(set(names)) == len(names) else None


def _bad_masks(pairs: Pairs, found: Survey, hidden: str) -> list[Skipped]:
    if len(found.faults) == len(pairs.masks):
        raise DataError(
            f"no mask can be used. {pairs.mask_walk.tree.shown(pairs.masks[0].name)}: "
            f"{found.faults[0]}",
            advice="Save the masks as PNG, straight from the tool that drew them, and without "
            "smoothing.",
        )
    return [
        Skipped(pairs.images[n].name, f"its mask {pairs.masks[n].name.removeprefix(hidden)}: {why}")
        for n, why in found.faults.items()
    ]


def _unwrapped(rows: Iterable[Skipped], hidden: str) -> list[Skipped]:
    return [Skipped(name.removeprefix(hidden), reason) for name, reason in rows]

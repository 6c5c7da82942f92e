"""Reads images that each have a mask."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import SEGMENTATION
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search
from recordsmith.sources.detect.declared import declared_names, declared_splits
from recordsmith.sources.detect.masks import MaskCandidates, has_masks, masks_of_images, top_of
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import folder_of
from recordsmith.sources.rows import RowOrigins, Rows, SplitLists, column_of
from recordsmith.sources.source import NO_ANNOTATION
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.vocabulary import is_annotation, may_mean_images, split_of_folder
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

if TYPE_CHECKING:
    from recordsmith.sources.detect.paired_files import PairedFiles

_LEGEND_FILE = (
    r"_?(classes|class[_-]?(dict|names|colou?rs|map)|label[_-]?(map|colou?rs|names)|legend|codes"
    r"|id2label|labels)\.(csv|txt|json)|.*\.ya?ml"
)
_LEGEND_BYTES = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class _Pairs:
    """Collects the images that have one mask each, and those that do not."""

    images: list[Entry] = field(default_factory=list)
    masks: list[Entry] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    rejected: list[Skipped] = field(default_factory=list)
    unmasked: list[str] = field(default_factory=list)

    def add(self, image: Entry, masks: list[Entry], split: str | None, top: str) -> None:
        if len(masks) > 1:
            names = listed(mask.name for mask in masks)
            self.rejected.append(Skipped(image.name, f"has several masks: {names}"))
        elif masks:
            by_folder = (split_of_folder(file.name.removeprefix(top)) for file in (image, *masks))
            self.splits.append(split or next(filter(None, by_folder), TRAIN))
            self.images.append(image)
            self.masks.append(masks[0])
        else:
            self.unmasked.append(image.name)


def claims(search: Search) -> Iterator[Claim]:
    options = search.options
    if search.inventory is None or not search.has_pictures:
        return
    is_asked = not search.is_auto or options.task == SEGMENTATION
    if options.annotation_template:
        from recordsmith.sources.detect.paired_files import paired_files

        if (paired := search.once(paired_files)) and paired.are_pictures:
            read = partial(_read_paired, search.inventory, paired)
            yield Claim(Rank.MASKS, read, task=SEGMENTATION)
    elif is_asked or (options.task == "auto" and (options.annotations or search.once(has_masks))):
        yield Claim(Rank.MASKS, partial(_read, search.inventory, is_asked), task=SEGMENTATION)


def _read(inventory: Inventory, is_asked: bool, context: Context) -> Rows | None:
    """Pair images with masks. Without any, return None if the source may have boxes instead."""
    from recordsmith.sources.formats.masks.candidates import find_candidates

    location = inventory.tree.location
    home, candidates = find_candidates(inventory, is_asked, context)
    pairs, declared = _Pairs(), declared_splits(inventory.tree, inventory.others())
    for some in candidates:
        _add(pairs, some, declared.get(some.folder), inventory, home.tree, context)
    if pairs.images:
        return _rows(inventory, home, candidates, pairs, context)
    is_sure = is_asked or not context.options.annotations
    has_any = any(some.masks for some in candidates)
    # SPLIT=SOURCE may name images that have no masks, such as those of a test set.
    if is_sure and has_any and not (context.labels_optional and context.options.annotations):
        raise DataError(
            f"{location}: no image has a mask of its name",
            [
                f"images: {listed(pairs.unmasked, 3)}",
                f"masks: {listed((name for name, _ in pairs.rejected), 3)}",
            ],
            advice="Name each mask like its image, as 17.png or 17_mask.png for 17.jpg. If the "
            "folders are classes, give --source-format folders.",
        )
    if is_sure and not context.labels_optional:
        raise DataError(
            f"{location} holds images, but no masks were found",
            advice="Put them in a folder 'masks' beside a folder 'images', or beside the images "
            "as NAME_mask.png; or give their folder as --annotations.",
        )
    return None


def _read_paired(inventory: Inventory, paired: "PairedFiles", context: Context) -> Rows:
    pictures, masks_of = inventory.root.all_pictures(), defaultdict(list)
    for mask, paths in paired.images_of.items():
        for path in paths:
            masks_of[path].append(mask)
    own = {mask.name for mask in paired.images_of} if paired.home is inventory else set()
    images = [image for image in pictures.entries() if image.name not in own]
    pairs, top = _Pairs(), top_of(inventory.root)
    for image in images:
        pairs.add(image, masks_of[image.name], None, top)
    if not pairs.images:
        raise DataError(
            f"{inventory.tree.location}: the templates give no image exactly one mask",
            [f"{name}: {why}" for name, why in pairs.rejected[:3]],
            advice="The fields that both templates have must be alike for an image and its mask.",
        )
    candidates = MaskCandidates("", Files.of(images), Files.of([*paired.images_of]))
    return _rows(inventory, paired.home, [candidates], pairs, context)


def _add(
    pairs: _Pairs,
    some: MaskCandidates,
    split: str | None,
    inventory: Inventory,
    home: Tree,
    context: Context,
) -> None:
    """Add the candidates' pairs. `home` holds the masks, and `split` is what `unpack` declared."""
    images, masks, top = some.images.entries(), some.masks.entries(), top_of(inventory.root)
    found = masks_of_images(
        *([f.name.removeprefix(some.folder) for f in s] for s in (images, masks))
    )
    several = {images[n]: [masks[m].name for m in own] for n, own in found.items() if len(own) > 1}
    if len(several) * 2 > len(found):
        image, names = min(several.items())
        raise DataError(
            f"{inventory.tree.shown(image.name)} has several masks, as most images do:",
            names,
            advice=f"Choose one set, as in --annotations '{home.shown(_set_of(names))}'.",
        )
    for number, image in enumerate(images):
        pairs.add(image, [masks[place] for place in found.get(number, ())], split, top)
    taken = {place for places in found.values() for place in places}
    spare = [mask.name for place, mask in enumerate(masks) if place not in taken]
    if spare and context.split and home is not inventory.tree:  # Another SOURCE's, perhaps.
        count, examples = counted(len(spare), "mask"), listed(spare, 3)
        context.warn(f"{inventory.tree.location} has no image for {count}: {examples}")
    else:
        pairs.rejected.extend(Skipped(n, "is a mask that no one image fits by name") for n in spare)


def _set_of(names: list[str]) -> str:
    """Return a glob that tells the last of one image's masks from the others."""
    shared = posixpath.commonprefix(names)
    own, slash, _ = names[-1].removeprefix(shared).partition("/")
    return f"{shared}{own}/*" if slash else f"*{names[-1][len(shared) - 1 :]}"


def _rows(
    inventory: Inventory,
    home: Inventory,
    candidates: list[MaskCandidates],
    pairs: _Pairs,
    context: Context,
) -> Rows:
    tree, top = inventory.tree, top_of(inventory.root)
    hidden, both = top if tree.is_archive else "", [*dict.fromkeys([inventory, home])]
    images = [name for some in candidates for name in some.images.names]
    used = {*images, *(n for some in candidates for n in some.masks.names if home is inventory)}
    rest = [name for name in inventory.root.picture_names() if name not in used]
    unmasked = [*pairs.unmasked, *(n for n in rest if not is_annotation(n.removeprefix(top)))]
    if not context.options.annotations:
        _refuse_second_set(inventory, pairs, unmasked)
    other_masks = len(pairs.unmasked) + len(rest) - len(unmasked)
    rejected = [*pairs.rejected, *(row for one in both for row in one.root.all_rejected())]
    context.warn(*inventory.warnings)
    has_own_splits = context.split or any(split_of_folder(n.removeprefix(top)) for n in images)
    return Rows(
        format="masks",
        images=FileItems(
            tree.reader,
            Files.of(pairs.images),
            1,
            _original_names(inventory, pairs, hidden),
            hidden,
        ),
        masks=FileItems(home.tree.reader, Files.of(pairs.masks), hidden=hidden),
        legends=[(one.tree, file) for one in both for file in one.others() if _is_legend(file)],
        splits=column_of(pairs.splits),
        lists=None if has_own_splits else _lists(both, images, context),
        origins=RowOrigins(tree.location),
        tree=tree,
        wrapper="" if hidden else top,
        rejected=tuple(Skipped(name.removeprefix(hidden), why) for name, why in rejected),
        left_out=tuple(Skipped(name.removeprefix(hidden), NO_ANNOTATION) for name in unmasked),
        passed_over={
            **inventory.passed_over,
            **({"other masks": other_masks} if other_masks else {}),
        },
    )


def _refuse_second_set(inventory: Inventory, pairs: _Pairs, others: list[str]) -> None:
    """Refuse a source with a second folder of masks, as DRIVE has '1st_manual' beside 'mask'."""
    images, by_folder = [image.name for image in pairs.images], defaultdict(list)
    for name in others:
        by_folder[posixpath.basename(folder_of(name)[:-1])].append(name)
    for folder, names in by_folder.items():
        flat = [posixpath.basename(name) for name in names]
        found = masks_of_images([*map(posixpath.basename, images)], flat)
        is_apart = folder and not (may_mean_images(folder) or f"/{folder}/" in f"/{images[0]}")
        if is_apart and 2 * len(found) > len(images):
            own = posixpath.basename(folder_of(pairs.masks[0].name)[:-1])
            sets = [f"*{name}/*" for name in (folder, own)]
            raise DataError(
                f"{inventory.tree.location} has two sets of masks, as in {names[0]} and "
                f"{pairs.masks[0].name}. Choose one:",
                [pack_command(inventory.tree, [(None, "")], "--annotations", one) for one in sets],
            )


def _lists(inventories: list[Inventory], images: list[str], context: Context) -> SplitLists | None:
    from recordsmith.sources.detect.lists import standard_lists
    from recordsmith.sources.stages.matching import ImageIndex

    index = ImageIndex(images)
    found = (
        standard_lists(i.tree, i.others(), "segmentation", index, context) for i in inventories
    )
    return next(filter(None, found), None)


def _is_legend(file: Entry) -> bool:
    is_named = re.fullmatch(_LEGEND_FILE, posixpath.basename(file.name), re.IGNORECASE)
    return bool(is_named) and 0 < file.size <= _LEGEND_BYTES


def _original_names(inventory: Inventory, pairs: _Pairs, hidden: str) -> list[str] | None:
    """Return the names that unpacked images had in their records, unless two now have the same."""
    original = declared_names(inventory.tree, inventory.others())
    names = [hidden + original[f.name] if f.name in original else f.name for f in pairs.images]
    return names if original and len(set(names)) == len(names) else None

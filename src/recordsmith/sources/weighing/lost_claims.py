"""Compares the claims that were not chosen with the rows that were read."""

import shlex
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError, MachineError, UsageError
from recordsmith.options import CLASSIFICATION, DETECTION, SEGMENTATION
from recordsmith.sources.advice import pack_command
from recordsmith.sources.choosing import Candidate, Choice, choose, read_claim
from recordsmith.sources.context import Notes
from recordsmith.sources.detect.claims import Claim, Rank, Search
from recordsmith.sources.detect.masks import have_several_classes
from recordsmith.sources.paths import common_folder, folder_of, image_id, stem_of
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.targets import Targets, are_one_to_one
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.inventory import Node
from recordsmith.sources.vocabulary import are_like_classes, is_annotation, split_named
from recordsmith.text import listed


def weigh_lost_claims(search: Search, choice: Choice, rows: Rows, targets: Targets) -> None:
    context, task = search.context, choice.claim.task
    losers = [one for one in choice.losers if one.claim.rank != Rank.LAST_RESORT]
    boxes = [one for one in losers if one.claim.task == DETECTION]
    if task == DETECTION and boxes:
        names = listed(claim.files[0] for _, claim in boxes)
        context.describe(f"not read: {names} (--source-format or --annotations chooses others)")
    elif task is None and rows.tree and not search.has_said_how:
        claims = (one.claim for one in boxes if _is_for_images(search, one))
        if claim := next(claims, None):
            _weigh_boxes(search, claim, rows, targets)
    if task == DETECTION and rows.format == "csv" and not search.is_settled:
        _weigh_crops(search, choice, rows)
    if task == SEGMENTATION and not search.is_settled:
        _weigh_folders_of_masks(search, rows)
    # Whatever --annotations names is claimed as masks too, in case it holds no boxes.
    has_masks = not search.options.annotations and any(c.task == SEGMENTATION for _, c in losers)
    if has_masks or "masks" in rows.passed_over:
        _weigh_masks(search, rows)
    label_files = [one for one in losers if one.claim.rank == Rank.LABEL_FILES]
    if choice.format.module == "folders" and label_files:
        _weigh_label_files(search, label_files[0].claim, rows, targets)


def _is_for_images(search: Search, boxes: Candidate) -> bool:
    """Return False for YOLO's claim on a text file that is not named like any image."""
    ids = map(image_id, search.picture_names())
    return boxes.format.module != "yolo" or stem_of(boxes.claim.files[0]) in ids


def _weigh_boxes(search: Search, claim: Claim, rows: Rows, targets: Targets) -> None:
    """Raise a doubt if most images have unused boxes whose classes differ from their labels."""
    evidence = f"the boxes in {claim.files[0]} were not used, since each image has a class"
    command = pack_command(
        search.tree,
        [(search.context.given_split, search.file.name if search.file else "")],
        "--task",
        DETECTION,
    )
    labels = dict(zip(rows.paths, map(str, map(targets.value, range(len(rows)))), strict=True))
    try:
        found, _ = read_claim(search, claim)
    except DataError as error:
        search.context.doubt(f"{evidence}, and they cannot be read: {error.args[0]}")
        return
    pairs, covered = [], 0
    if isinstance(found, Rows) and found.box_classes is not None:
        for path, names in zip(found.paths, found.box_classes.rows(), strict=True):
            pairs += [(labels[path], name) for name in names if path in labels]
            covered += bool(path in labels and names)
    is_contrary = 2 * covered > len(rows) and not are_one_to_one(pairs)
    note = search.context.doubt if is_contrary else search.context.warn
    note(f"{evidence}. To pack the boxes: {command}")


def _weigh_crops(search: Search, choice: Choice, rows: Rows) -> None:
    """Raise a doubt if the boxes only say where to crop images in class folders, as in GTSRB."""
    assert rows.box_classes is not None
    own = np.flatnonzero(rows.splits == TRAIN)
    names, folders = rows.box_classes.take(own), [folder_of(rows.paths[n]) for n in own.tolist()]
    if (
        (names.lengths == 1).all()
        and len({*folders}) > 1
        and are_one_to_one(zip(folders, names.values, strict=True))
    ):
        sources = [(split_named(name), name) for name in choice.claim.files]
        search.context.doubt(
            "each image has one box, of its folder's class. To pack the classes: "
            + pack_command(search.tree, sources, "--task", CLASSIFICATION)
        )


def _weigh_masks(search: Search, rows: Rows) -> None:
    masks = sum(map(is_annotation, {*search.picture_names()} - {*rows.paths})) if rows.tree else 0
    if search.is_settled or 2 * masks <= len(rows):
        search.context.describe("the masks are left out (--task segmentation packs them)")
    else:
        command = search.context.command(search.tree, "--task", SEGMENTATION)
        search.context.doubt(f"most images have a mask, which was not used. To use them: {command}")


def _weigh_folders_of_masks(search: Search, rows: Rows) -> None:
    """Raise a doubt if folders that are named like classes each hold images and their masks."""
    assert rows.masks is not None
    folders = {folder_of(path).removeprefix(rows.hidden) for path in rows.paths}
    if len({folder.count("/") for folder in folders}) != 1:
        return
    levels = [sorted({*names}) for names in zip(*(f.split("/")[:-1] for f in folders), strict=True)]
    level = next((n for n, names in enumerate(levels) if are_like_classes(names)), None)
    if level is None:
        return
    parts = [names[0] if len(names) == 1 else "*" for names in levels]
    parts[level] = "{label}"
    image, mask = (
        folder_of(p[0]).removeprefix(rows.hidden) for p in (rows.paths, rows.masks.paths)
    )
    evidence = f"the folders {listed(levels[level])} are not taken as classes"
    if image == mask:  # A template could not leave the masks out.
        search.context.describe(evidence)
        return
    template = "/".join([*parts, "*"])
    # Cityscapes has its cities below both the images and the masks. LoveDA has Rural and Urban
    # above them, but its masks have classes of their own.
    is_above = common_folder([image, mask]).count("/") > level
    if is_above and not have_several_classes(rows.masks, search.options.max_pixels):
        command = search.context.command(search.tree, "--match", template)
        search.context.doubt(f"{evidence}. To pack them as classes, without the masks: {command}")
    else:
        search.context.describe(f"{evidence} (--match {shlex.quote(template)} takes them)")


def _weigh_label_files(search: Search, claim: Claim, rows: Rows, targets: Targets) -> None:
    command = search.context.command(search.tree, "--source-format", "webdataset")
    found, _ = read_claim(search, claim)
    assert isinstance(found, Rows)
    cells = (map(str, found.columns[name]) for name in found.label_columns)
    labels = dict(zip(found.paths, zip(*cells, strict=True), strict=False))
    pairs = zip(map(labels.get, rows.paths), targets.labels.tolist(), strict=True)
    note = search.context.warn if are_one_to_one(pairs) else search.context.doubt
    note(f"the labels are the folders' names. To take those beside the images: {command}")


def weigh_containers(search: Search, rows: Rows) -> None:
    """Raise a doubt if the pictures are mere samples of a far larger container beside them."""
    assert search.inventory
    if sum(file.size for file in search.files) <= 2 * rows.items.sizes().sum():
        return
    inventory = replace(search.inventory, root=_without_pictures(search.inventory.root))
    context = replace(search.context, notes=Notes())
    try:
        choice = choose(Search(search.tree, None, inventory, context))
    except (DataError, UsageError):  # They are features, or an archive of these very pictures.
        return
    except MachineError as error:
        search.context.doubt(f"most of it is not pictures, and cannot be read: {error.args[0]}")
        return
    if choice is None:
        return
    found = choice.result
    count = len(found) if isinstance(found, Rows) else sum(len(d.source.items) for d in found)
    if count > 2 * len(rows):
        format = found.format if isinstance(found, Rows) else "records"
        search.context.doubt(
            f"{count:,} images in {choice.format.titles[format]} were not used. To pack those: "
            + search.context.command(search.tree, "--source-format", format)
        )


def _without_pictures(node: Node) -> Node:
    folders = [*map(_without_pictures, node.folders)]
    return replace(node, pictures=Files.of([]), rejected=[], folders=folders, picture_count=0)

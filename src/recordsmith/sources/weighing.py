"""Stops a pack if the source holds something that would give other labels, splits or tasks."""

import shlex
from collections.abc import Iterator, Sequence

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION, DETECTION, SEGMENTATION
from recordsmith.sources.advice import pack_command
from recordsmith.sources.choosing import Candidate, Choice, read_claim, title_of
from recordsmith.sources.detect.claims import Rank, Search
from recordsmith.sources.paths import common_folder, folder_of, image_id, stem_of
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.targets import Targets, are_one_to_one
from recordsmith.sources.vocabulary import are_like_classes, is_annotation, split_named
from recordsmith.text import listed


def weigh_losers(search: Search, choice: Choice, rows: Rows, targets: Targets) -> None:
    """Compare the claims that lost with the rows that were read."""
    context, task = search.context, choice.claim.task
    losers = [one for one in choice.losers if one.claim.rank != Rank.LAST_RESORT]
    boxes = [one for one in losers if one.claim.task == DETECTION]
    if task == DETECTION and boxes:
        names = listed(claim.files[0] for _, claim in boxes)
        context.describe(f"not read: {names} (--source-format or --annotations chooses others)")
    elif task is None and rows.tree and not _has_said_how(search):
        _weigh_boxes(search, [*_for_pictures(search, boxes)], rows, targets)
    if task == DETECTION and rows.format == "csv" and not is_settled(search):
        _weigh_crops(search, choice, rows)
    if task == SEGMENTATION and not is_settled(search):
        _weigh_folders_of_masks(search, rows)
    if "masks" in rows.passed_over or any(claim.task == SEGMENTATION for _, claim in losers):
        _weigh_masks(search, rows)
    label_files = [one for one in losers if one.claim.rank == Rank.LABEL_FILES]
    if choice.format.module == "folders" and label_files:
        _weigh_label_files(search, label_files[0], rows, targets)


def _for_pictures(search: Search, boxes: Sequence[Candidate]) -> Iterator[Candidate]:
    """Yield the claims of boxes, without YOLO's if its text file is not named like a picture."""
    pictures = search.inventory.root.picture_names() if search.inventory else ()
    for one in boxes:
        if one.format.module != "yolo" or stem_of(one.claim.files[0]) in map(image_id, pictures):
            yield one


def _weigh_boxes(search: Search, boxes: Sequence[Candidate], rows: Rows, targets: Targets) -> None:
    if not boxes:
        return
    evidence = f"the boxes in {boxes[0].claim.files[0]} were not used, since each image has a class"
    command = pack_command(
        search.tree, [(None, search.file.name if search.file else "")], "--task", DETECTION
    )
    labels = dict(zip(rows.paths, map(str, map(targets.value, range(len(rows)))), strict=True))
    try:
        found, _ = read_claim(search, boxes[0].claim)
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
    """Doubt boxes that only say where to crop images in class folders, as GTSRB's do."""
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
    pictures = search.inventory.root.picture_names() if search.inventory else ()
    masks = sum(map(is_annotation, {*pictures} - {*rows.paths})) if rows.tree else 0
    if is_settled(search) or 2 * masks <= len(rows):
        search.context.describe("the masks are left out (--task segmentation packs them)")
    else:
        command = pack_command(search.tree, [(None, "")], "--task", SEGMENTATION)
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
    if common_folder([image, mask]).count("/") > level:
        command = pack_command(search.tree, [(None, "")], "--match", template)
        search.context.doubt(f"{evidence}. To pack them as classes, without the masks: {command}")
    else:  # Cityscapes has a folder for each city below both the images and the masks.
        search.context.describe(f"{evidence} (--match {shlex.quote(template)} takes them)")


def _weigh_label_files(search: Search, loser: Candidate, rows: Rows, targets: Targets) -> None:
    command = pack_command(search.tree, [(None, "")], "--source-format", "webdataset")
    found, _ = read_claim(search, loser.claim)
    assert isinstance(found, Rows)
    cells = (map(str, found.columns[name]) for name in found.label_columns)
    labels = dict(zip(found.paths, zip(*cells, strict=True), strict=False))
    pairs = zip(map(labels.get, rows.paths), targets.labels.tolist(), strict=True)
    note = search.context.warn if are_one_to_one(pairs) else search.context.doubt
    note(f"the labels are the folders' names. To take those beside the images: {command}")


def is_settled(search: Search) -> bool:
    """Return whether the user has made an explicit choice. Naming one file is such a choice."""
    return bool(search.file) or _has_said_how(search)


def _has_said_how(search: Search) -> bool:
    options = search.options
    told = options.given_task, options.match, options.label_pattern, options.annotations
    return not search.is_auto or any(told) or search.context.has_added_labels


def stop_if_in_doubt(
    search: Search, choice: Choice, rows: Rows, targets: Targets, *, has_used_lists: bool
) -> None:
    context, doubts = search.context, [*dict.fromkeys(search.context.notes.doubts)]
    if is_settled(search):
        is_outright = (
            context.has_added_labels and search.options.match
        ) or search.options.source_format == "folders"
        context.warn(*([] if is_outright else doubts))
    elif doubts:
        # --source-format would change what becomes of lists, and of tables further down.
        by_task = has_used_lists or rows.format != "folders"
        option = ("--task", targets.task) if by_task else ("--source-format", rows.format)
        command = pack_command(search.tree, [(context.given_split, "")], *option)
        title = title_of(choice.format, rows)
        raise DataError(
            f"{search.tree.location} can be read in more than one way; choose a command, and "
            f"keep your other sources and options. It was taken for {title}, but:",
            doubts,
            f"To pack it as {title} all the same: {command}",
        )

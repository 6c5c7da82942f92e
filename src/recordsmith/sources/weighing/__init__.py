"""Stops a pack if the source holds something that would give other labels, splits or tasks."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.sources.advice import pack_command
from recordsmith.sources.choosing import Choice, title_of
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.splits import own_splits
from recordsmith.sources.stages.targets import Targets
from recordsmith.sources.weighing.lost_claims import weigh_containers, weigh_lost_claims
from recordsmith.sources.weighing.unused_annotations import weigh_annotations
from recordsmith.sources.weighing.unused_splits import weigh_lost_splits, weigh_splits

if TYPE_CHECKING:
    from recordsmith.sources.detect.listings import ImageList


def weigh(
    search: Search,
    choice: Choice,
    lists: "Sequence[ImageList]",
    used: Sequence[str],
    rows: Rows,
    targets: Targets,
) -> None:
    """Compare all that was not `used` with what was read, and stop if it disagrees."""
    context, splits = search.context, own_splits(rows)
    known = {*used, *(one.file.name for one in lists)}
    if rows.objects and rows.origins.files is not None:
        known.update(rows.origins.files)
    weigh_lost_claims(search, choice, rows, targets)
    if lists:
        from recordsmith.sources.weighing.unused_lists import weigh_lists

        weigh_lists(search, lists, used, rows, targets)
    is_all_train = splits == {TRAIN} and not context.split
    if is_all_train:
        weigh_splits(search, rows, known)
    if not search.is_settled:
        _weigh_other_files(search, choice, rows, known)
    doubts, leaks = context.notes.doubts, context.notes.split_doubts
    if rows.lists or not is_all_train:  # Then train=SOURCE would undo the splits that there are.
        doubts, leaks = [*doubts, *leaks], []
    if search.is_settled:  # That answers the doubts, but says nothing about splits.
        has_chosen_labels = context.has_added_labels and search.options.match
        if not (has_chosen_labels or search.options.source_format == "folders"):
            context.warn(*doubts)
        doubts = []
    if doubts or leaks:
        # --source-format would change what becomes of lists, and of tables further down.
        is_by_format = rows.format == "folders" and len(used) == len(choice.claim.files)
        option = ("--source-format", "folders") if is_by_format else ("--task", targets.task)
        raise _in_doubt(search, title_of(choice.format, rows), doubts, leaks, option)


def _weigh_other_files(search: Search, choice: Choice, rows: Rows, known: Collection[str]) -> None:
    if rows.annotated_task and not search.context.split:
        weigh_lost_splits(search, rows, own_splits(rows))
    if rows.tree and not (rows.objects or any(claim.task for _, claim in choice.losers)):
        weigh_annotations(search, rows, known)
    if rows.format == "folders":
        weigh_containers(search, rows)


def _in_doubt(
    search: Search, title: str, doubts: list[str], leaks: list[str], option: Sequence[str]
) -> DataError:
    """Return the stop. `option` settles the doubts, and only train=SOURCE settles the leaks."""
    tree, path = search.tree, search.file.name if search.file else ""
    split = TRAIN if leaks else search.context.given_split
    command = pack_command(tree, [(split, path)], *(option if doubts else ()))
    return DataError(
        f"{tree.shown(path) if path else tree.location} can be read in more than one way; choose "
        f"a command, and keep your other sources and options. It was taken for {title}, but:",
        [*dict.fromkeys([*doubts, *leaks])],
        f"To pack it as {title} all the same: {command}",
    )

"""Stops a pack if the source holds something that would give other labels, splits or tasks."""

from collections.abc import Sequence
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
    if splits == {TRAIN} and not context.split:
        weigh_splits(search, rows, known)
    if search.is_settled:
        has_chosen_labels = context.has_added_labels and search.options.match
        if not (has_chosen_labels or search.options.source_format == "folders"):
            context.warn(*context.notes.doubts)
        return
    if rows.annotated_task and not context.split:
        weigh_lost_splits(search, rows, splits)
    if rows.tree and not (rows.objects or any(claim.task for _, claim in choice.losers)):
        weigh_annotations(search, rows, known)
    if rows.format == "folders":
        weigh_containers(search, rows)
    if context.notes.doubts:
        # --source-format would change what becomes of lists, and of tables further down.
        is_by_format = rows.format == "folders" and len(used) == len(choice.claim.files)
        option = ("--source-format", "folders") if is_by_format else ("--task", targets.task)
        raise _in_doubt(search, title_of(choice.format, rows), *option)


def _in_doubt(search: Search, title: str, *settling: str) -> DataError:
    command = search.context.command(search.tree, *settling)
    return DataError(
        f"{search.tree.location} can be read in more than one way; choose a command, and "
        f"keep your other sources and options. It was taken for {title}, but:",
        [*dict.fromkeys(search.context.notes.doubts)],
        f"To pack it as {title} all the same: {command}",
    )

"""Adds the columns of --match and --join to the rows of any format."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Rows, column_of
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.lines import COMMENT
from recordsmith.sources.tables.table import JoinedTable
from recordsmith.sources.templates import Template
from recordsmith.sources.vocabulary import means_annotations
from recordsmith.text import counted, from_bytes, listed

NOT_MATCHED = "not-matched"


def with_added_columns(rows: Rows, context: Context) -> Rows:
    if template := context.options.template:
        rows = _matched(rows, template, context)
    if context.joined:
        index = ImageIndex([*map(from_bytes, rows.items.sources())])
        for table in context.joined:
            rows = _joined(rows, table, index, context)
    if context.has_added_labels and not rows.annotated_task:
        return replace(rows, label_columns=(), classes=None, may_lack_labels=False)
    return rows


def image_fields(template: Template, path: str, wrapper: str = "") -> dict[str, str] | None:
    """Return the fields of an image's path, which the template may give without its `wrapper`."""
    fields = template.fields(path.removeprefix(wrapper))
    fields = template.fields(path) if fields is None else fields
    # A folder such as 'ground_truth' lies beside the splits, and is none.
    return None if fields is None or means_annotations(fields.get("split", "")) else fields


def _matched(rows: Rows, template: Template, context: Context) -> Rows:
    names, hidden = [*map(from_bytes, rows.items.sources())], getattr(rows.items, "hidden", "")
    found = [image_fields(template, hidden + name, hidden) for name in names]
    fitting = [fields for fields in found if fields is not None]
    if names and not fitting:
        raise fits_none(template, rows.origins.where, names)

    def fits(name: str) -> bool:
        return image_fields(template, hidden + name, hidden) is not None

    left_out = tuple(row for row in rows.left_out if fits(row.source))
    others = len(found) - len(fitting) + len(rows.left_out) - len(left_out)
    rows = replace(
        rows.take(np.flatnonzero([fields is not None for fields in found])),
        rejected=tuple(row for row in rows.rejected if fits(row.source)),
        left_out=left_out,
        left_out_counts={NOT_MATCHED: others} if others else rows.left_out_counts,
        # A class folder that the template leaves out is no class.
        classes=rows.classes and rows.classes._replace(used=()),
    )
    columns = {name: column_of([one[name] for one in fitting]) for name in template.names}
    return _with_columns(rows, columns, "--match")


def fits_none(template: Template, where: str, paths: list[str]) -> DataError:
    return DataError(
        f"--match {template.text} fits no image of {where}, such as {listed(paths, 3)}",
        advice="It must fit the whole path. * stays within one name, and ** spans folders.",
    )


def _joined(rows: Rows, table: JoinedTable, index: ImageIndex, context: Context) -> Rows:
    places = _rows_of_images(table, index, context)
    if not places:
        return rows
    columns = {}
    for name, cells in table.columns.items():
        columns[name] = np.full(len(rows), None)
        columns[name][[*places]] = [cells[place] for place in places.values()]
    rows = _with_columns(rows, columns, table.where)
    if table.split:
        splits = rows.splits.copy()
        splits[[*places]] = table.split
        rows = replace(rows, splits=np.where(rows.splits == TRAIN, splits, rows.splits))
    return replace(
        rows,
        label_candidates=(*rows.label_candidates, *columns),
        why_unlabelled=rows.why_unlabelled or "no table of --join gives it a label",
    )


def _rows_of_images(table: JoinedTable, index: ImageIndex, context: Context) -> dict[int, int]:
    """Return the table's row for each image that it names."""
    places, missing = dict[int, int](), []
    for place, number in enumerate(index.listed(table.paths, "", table.split)):
        if number is None:
            missing += [] if table.paths[place].startswith(COMMENT) else [table.paths[place]]
        elif (first := places.setdefault(number, place)) != place and any(
            cells[first] != cells[place] for cells in table.columns.values()
        ):
            raise DataError(
                f"{table.where}: lines {table.lines[first]} and {table.lines[place]} both name "
                f"{index.paths[number]}, and differ",
                advice="Keep one row for each image. For a row for each label or box, give the "
                "table as SOURCE.",
            )
    if not places and not context.split:
        raise DataError(
            f"--join {table.where} names none of the images. It has {listed(missing, 3)}, and the "
            f"source has {listed(index.paths, 3)}",
            advice="Name its column of images with --path-column. If several images have one "
            "name, it must give their folders too.",
        )
    if missing and not (context.split or context.options.match):
        count = counted(len(missing), "image")
        context.warn(f"{table.where} names {count} that the source lacks: {listed(missing, 3)}")
    return places


def _with_columns(rows: Rows, added: Mapping[str, Array], origin: str) -> Rows:
    """Columns of one name become one, as those of train.csv and test.csv do, if they agree."""
    columns, names = dict(rows.columns), [*(rows.column_names or ())]
    known = {*names} & columns.keys()
    for name, cells in added.items():
        if name in known:
            cells = _merged(rows, name, cells, origin)
        columns[name] = cells
    return replace(rows, columns=columns, column_names=[*dict.fromkeys([*names, *added])])


def _merged(rows: Rows, name: str, cells: Array, origin: str) -> Array:
    merged = rows.columns[name].astype(object)
    for row, (old, new) in enumerate(zip(merged.tolist(), cells.tolist(), strict=True)):
        if new and as_text(old) not in ("", new):
            raise DataError(
                f"{rows.name(row)}: its '{name}' is '{as_text(old)}', but {origin} gives '{new}'",
                advice="Call one of the two columns something else.",
            )
        merged[row] = old if new is None or as_text(old) else new
    return merged

"""Adds the columns of --match and --join to the rows of any format."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import split_within
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.sources.context import Context
from recordsmith.sources.paths import own_name
from recordsmith.sources.rows import Rows, column_of
from recordsmith.sources.source import Draft
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.stages.repeats import more_held_out
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.lines import COMMENT
from recordsmith.sources.tables.table import JoinedTable
from recordsmith.sources.templates import WHOLE_PATH, Template
from recordsmith.sources.vocabulary import means_annotations
from recordsmith.text import counted, from_bytes, listed

NOT_MATCHED = "not-matched"


def with_added_columns(rows: Rows, location: str, context: Context) -> Rows:
    # Of several sources, a table may tell the images apart by the sources' own names.
    own = own_name(location)
    every = _index(rows, own) if context.joined else None
    if template := context.options.template:
        rows = _matched(rows, template, context)
    if every:
        index = _index(rows, own) if template else every
        for table in context.joined:
            rows = _joined(rows, table, _rows_of_images(table, index, every, context))
        if not (context.split or any(rows.joined_rows.values())):
            raise _names_none(context.joined[0])
    if context.has_added_labels and not rows.annotated_task:
        return replace(rows, label_columns=(), classes=None, may_lack_labels=False)
    return rows


def _index(rows: Rows, folder: str) -> ImageIndex:
    return ImageIndex([f"{folder}/{from_bytes(name)}" for name in rows.items.sources()])


def image_fields(template: Template, path: str, wrapper: str) -> dict[str, str] | None:
    """Return a path's fields, or None if it does not fit or its `{split}` holds annotations."""
    fields = template.fields(path, wrapper)
    return None if fields is None or means_annotations(fields.get("split", "")) else fields


def _matched(rows: Rows, template: Template, context: Context) -> Rows:
    names, hidden = [*map(from_bytes, rows.items.sources())], rows.hidden
    found = [image_fields(template, hidden + name, hidden) for name in names]
    fitting = [fields for fields in found if fields is not None]
    if names and not fitting:
        raise fits_none(template, rows.origins.where, names, context)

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
    columns = {name: [one[name] for one in fitting] for name in template.names}
    if cells := columns.get("split"):  # 'seg_train' is train, unless another folder is too.
        splits = {cell: split_within(cell) or cell for cell in set(cells)}
        columns["split"] = (
            [*map(splits.__getitem__, cells)] if len({*splits.values()}) == len(splits) else cells
        )
    return _with_columns(rows, {name: column_of(c) for name, c in columns.items()}, "--match")


def fits_none(template: Template, where: str, paths: list[str], context: Context) -> DataError:
    is_inherited = "match" in context.inherited
    return DataError(
        f"--match {template.text} fits no image of {where}, such as {listed(paths, 3)}",
        advice="It comes from --like; give one for these images." if is_inherited else WHOLE_PATH,
    )


def _joined(rows: Rows, table: JoinedTable, places: dict[int, int]) -> Rows:
    rows = replace(rows, joined_rows={**rows.joined_rows, table.where: {*places.values()}})
    if not places:
        return rows
    columns = {}
    for name, cells in table.columns.items():
        columns[name] = np.full(len(rows), None)
        columns[name][[*places]] = [cells[place] for place in places.values()]
    splits = rows.splits.copy()
    # 'blood_test_results.csv' names all the images, and does not make them all test.
    if table.split and len(places) < len(rows):
        splits[[*places]] = [more_held_out(splits[row], table.split) for row in places]
    return replace(
        _with_columns(rows, columns, table.where),
        splits=splits,
        label_candidates=(*rows.label_candidates, *columns),
        why_unlabelled=rows.why_unlabelled or "no table of --join gives it a label",
    )


def _rows_of_images(
    table: JoinedTable, index: ImageIndex, every: ImageIndex, context: Context
) -> dict[int, int]:
    """Return the table's row for each image in `index`. `every` has the unmatched ones too."""
    # The images of val are often drawn from train's table, but those of test never are.
    if table.split and context.split == "test" != table.split:
        return {}
    numbers = index.listed(table.paths, "", table.split)
    meant = numbers if every is index else every.listed(table.paths, "", table.split)
    places: dict[int, int] = {}
    for place, (number, other) in enumerate(zip(numbers, meant, strict=True)):
        if number is None or (other is not None and every.paths[other] != index.paths[number]):
            continue
        first = places.setdefault(number, place)
        if first != place and any(cells[first] != cells[place] for cells in table.columns.values()):
            raise DataError(
                f"{table.where}: lines {table.lines[first]} and {table.lines[place]} both name "
                f"{index.paths[number]}, and differ",
                advice="Keep one row for each image. For a row for each label or box, give the "
                "table as SOURCE.",
            )
    return places


def account_for_joins(drafts: Sequence[Draft], context: Context) -> None:
    """Refuse a joined table that names no image, or a row that names one in two sources."""
    for table in {one.where: one for draft in drafts for one, _ in draft.joined}.values():
        uses = Counter(
            n for d in drafts for one, rows in d.joined if one.where == table.where for n in rows
        )
        if twice := [table.paths[place] for place, count in uses.items() if count > 1]:
            raise DataError(
                f"--join {table.where} names {listed(twice, 3)}, which several sources have",
                advice="Put each source's folder before its names, or give each its own table in "
                "a configuration.",
            )
        missing = [p for n, p in enumerate(table.paths) if n not in uses and p[:1] != COMMENT]
        if not uses:
            raise _names_none(table)
        if missing and not context.options.match:
            count = counted(len(missing), "image")
            context.warn(f"{table.where} names {count} that no source has: {listed(missing, 3)}")


def _names_none(table: JoinedTable) -> DataError:
    return DataError(
        f"--join {table.where} names none of the images: it has {listed(table.paths, 3)}",
        advice="Name its column of images with --path-column. If several images have one name, it "
        "must give their folders too, or --match must choose among them.",
    )


def _with_columns(rows: Rows, added: Mapping[str, Array], origin: str) -> Rows:
    """Add columns to the rows. Two columns of one name are merged, and must agree."""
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

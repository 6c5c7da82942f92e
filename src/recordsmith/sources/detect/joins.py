"""Reads the tables of --join: which column names the images, and what the others are called."""

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError, UsageError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.columns import ColumnHints, find_columns
from recordsmith.sources.paths import stem_of
from recordsmith.sources.stages.splits import numbered_splits
from recordsmith.sources.tables.columns import column_place
from recordsmith.sources.tables.table import JoinedTable, TableColumns, table_rows
from recordsmith.sources.vocabulary import is_submission, means_splits, split_named


def read_joined(location: str, context: Context) -> JoinedTable:
    tree, file = context.open(location, "--join")
    if file is None:
        raise UsageError(f"--join takes a table, and {location} is a folder or an archive")
    if is_submission(file.name):
        raise UsageError(f"--join {location}: its labels are placeholders", advice="Leave it out.")
    text = context.text(tree, file)
    columns = _columns(text, location, context)
    rows = [*table_rows(text, columns, location)]
    if torn := next((row for row in rows if row.complaint and not row.may_be_comment), None):
        raise DataError(f"{location}, line {torn.line} {torn.complaint}")
    cells = {}
    for name, place in _names(columns, file.name, context).items():
        values = [row.cells[place] for row in rows]
        if column_place([name], "split") is not None and (words := numbered_splits(values)):
            context.warn(f"the splits 0, 1 and 2 in {file.name} are taken as train, val and test")
            values = [*map(words.__getitem__, values)]
        cells[name] = values
    paths = [row.cells[columns.path] for row in rows]
    split = None if column_place([*cells], "split") is not None else split_named(file.name)
    return JoinedTable(location, paths, [row.line for row in rows], cells, split)


def _columns(text: str, where: str, context: Context) -> TableColumns:
    """Find a joined table's columns, also without --path-column, which may be meant for another."""
    for path in dict.fromkeys([context.options.path_column, None]):
        hints = ColumnHints(path, has_labels_elsewhere=True, labels_optional=True)
        if columns := find_columns(text, hints):
            return columns
    raise DataError(
        f"--join {where}: no column was found that names the images",
        advice="Name it with --path-column.",
    )


def _names(columns: TableColumns, file: str, context: Context) -> dict[str, int]:
    """Name a joined table's columns. Without a header they go by the file's name, or by number."""
    places = [place for place in range(len(columns.names)) if place != columns.path]
    if columns.has_header:
        return {columns.names[place]: place for place in places if columns.names[place]}
    if len(places) == 1 and (columns.split is not None or _is_for_splits(file)):
        return {"split": places[0]}
    if len(places) == 1 and split_named(file) and not context.options.given_columns:
        return {"label": places[0]}
    if len(places) == 1 and str(places[0] + 1) not in context.options.given_columns:
        return {stem_of(file): places[0]}
    return {"split" if place == columns.split else str(place + 1): place for place in places}


def _is_for_splits(file: str) -> bool:
    """Return whether a file's name says that it gives splits, which 'train_split.txt' does not."""
    return means_splits(stem_of(file)) and split_named(file) not in (TRAIN, "test")

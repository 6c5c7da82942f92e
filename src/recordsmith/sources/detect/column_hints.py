"""Holds what the user's options say about a table's columns before its header is found."""

from typing import NamedTuple

from recordsmith.sources.context import Context
from recordsmith.sources.tables.columns import named_place


class ColumnHints(NamedTuple):
    path: str | None = None
    labels: str | None = None
    """Several names are joined by commas."""
    split: str | None = None
    further: tuple[str, ...] = ()
    """These columns are kept or grouped by, and so hold no labels."""
    task: str = "auto"
    has_labels_elsewhere: bool = False
    labels_optional: bool = False

    @classmethod
    def of(cls, context: Context, *, labels_optional: bool) -> "ColumnHints":
        """Leave out the options that mean a column of --match or --join."""
        options, has_added = context.options, context.has_added_labels
        split = options.split_column
        return cls(
            options.path_column,
            None if has_added else options.label_columns,
            None if split and named_place(context.added_columns, split) is not None else split,
            options.further_columns,
            options.task,
            has_added or bool(options.label_pattern),
            labels_optional,
        )

    @property
    def given(self) -> list[str]:
        """Return the names that were given for the paths, the labels and the splits."""
        return [name for names in self[:3] if isinstance(names, str) for name in names.split(",")]

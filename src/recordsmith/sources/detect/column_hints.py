"""What the user's options say about the columns of a table whose header is yet to be found."""

from typing import NamedTuple

from recordsmith.sources.options import SourceOptions


class ColumnHints(NamedTuple):
    path: str | None = None
    labels: str | None = None
    """Several names are joined by commas."""
    split: str | None = None
    further: tuple[str, ...] = ()
    """These columns are kept or grouped by, and so hold no labels."""
    task: str = "auto"
    has_pattern: bool = False
    labels_optional: bool = False

    @classmethod
    def of(cls, options: SourceOptions, *, labels_optional: bool) -> "ColumnHints":
        columns = options.path_column, options.label_columns, options.split_column
        has_pattern = bool(options.label_pattern)
        return cls(*columns, options.further_columns, options.task, has_pattern, labels_optional)

    @property
    def given(self) -> list[str]:
        """Return the names that were given for the paths, the labels and the splits."""
        return [name for names in self[:3] if isinstance(names, str) for name in names.split(",")]

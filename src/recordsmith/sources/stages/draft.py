"""Defines a source that is complete but for what must be settled for all the sources at once."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from recordsmith.sources.rows import ClassNames
from recordsmith.sources.source import Source
from recordsmith.sources.tables.table import JoinedTable
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry


class Draft(NamedTuple):
    location: str
    source: Source
    """Its targets still hold the numbers of `classes`, and not the dataset's labels."""
    classes: ClassNames
    tree: Tree | None = None
    """Its images are files of this tree."""
    may_repeat: bool = False
    """A table or a list names its images, and so could name one twice."""
    legends: Sequence[tuple[Tree, Entry]] = ()
    joined: Sequence[tuple[JoinedTable, Collection[int]]] = ()
    """This pairs each table of --join with its rows that name an image here."""
    renames: Mapping[str, str] = {}
    shared_folders: Mapping[str, int] = {}

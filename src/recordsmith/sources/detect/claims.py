"""Defines what detection looks at, and its result: claims that a source can be read some way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple, NoReturn, TypeVar

from recordsmith.errors import RecordsmithError
from recordsmith.sources.context import Context
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.rows import Rows
from recordsmith.sources.source import Draft
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.storage import Entry

T = TypeVar("T")


class Rank(IntEnum):
    """Of several ways to read a source, the first in this order is taken."""

    BEYOND_DOUBT = auto()
    """The user has given the labels, or a table shows that the folders are not classes."""
    CLASS_FOLDERS = auto()
    LABEL_TABLE = auto()
    """A table names its label column, and its paths lead to images."""
    LABEL_FILES = auto()
    """Each image has a file with its class, as in a WebDataset."""
    BOXES = auto()
    DOUBTFUL_FOLDERS = auto()
    """There are several folders, but some are named or built like the parts of a dataset."""
    OTHER_TABLE = auto()
    CONTAINER = auto()
    DOUBTFUL_CONTAINER = auto()
    MASKS = auto()
    ONE_FOLDER = auto()
    """The folders give one class, or none."""
    LAST_RESORT = auto()


Reading = Callable[[Context], Rows | list[Draft] | None]
"""A reading reads a source, or returns None if the claim proves empty. Records give drafts."""


class Claim(NamedTuple):
    rank: Rank
    read: Reading
    files: tuple[str, ...] = ()
    """These files give the labels. One stands for all, if each image has its own."""
    task: str | None = None
    """This is set for boxes and masks. Other labels can serve several tasks."""


def names_of(files: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(file.name for file in files)


def refusal(rank: Rank, error: RecordsmithError) -> Claim:
    """Return a claim that stops the pack if no better one is made."""

    def read(context: Context) -> NoReturn:
        raise error

    return Claim(rank, read)


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """One SOURCE, which is either a single `file` in `tree`, or all of `tree`."""

    tree: Tree
    file: Entry | None
    inventory: Inventory | None
    context: Context
    _results: dict[Any, Any] = field(default_factory=dict)

    @property
    def options(self) -> SourceOptions:
        return self.context.options

    @property
    def is_auto(self) -> bool:
        return self.options.source_format == "auto"

    @property
    def has_said_how(self) -> bool:
        """Return whether an option says how to read the source."""
        options = self.options
        told = options.given_task, options.match, options.label_pattern, options.annotations
        return not self.is_auto or any(told) or self.context.has_added_labels

    @property
    def is_settled(self) -> bool:
        """Return whether the user has made an explicit choice, as naming one file also is."""
        return bool(self.file) or self.has_said_how

    @property
    def has_pictures(self) -> bool:
        return self.inventory is not None and self.inventory.root.has_pictures

    @property
    def files(self) -> list[Entry]:
        """Return the files that are not pictures."""
        return self.inventory.others() if self.inventory else [*filter(None, [self.file])]

    def picture_names(self) -> Iterable[str]:
        return self.inventory.root.picture_names() if self.inventory else ()

    def once(self, look: Callable[["Search"], T]) -> T:
        """Return `look(self)`, which is worked out only for the first format that asks."""
        if look not in self._results:
            self._results[look] = look(self)
        result: T = self._results[look]
        return result

"""Holds what each step in opening a source is handed: options, scratch space and notes."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import UsageError
from recordsmith.sources.advice import pack_command
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.registry import is_parquet
from recordsmith.sources.tables.columns import label_places, named_place
from recordsmith.sources.tables.table import JoinedTable
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Inventory, OwnOutput, take_inventory
from recordsmith.sources.tree.opening import open_tree
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, shortened
from recordsmith.textfile import read_text

_UTF8 = ("ascii", "utf-8", "utf-8-sig")


@dataclass(frozen=True, eq=False, repr=False)
class Notes:
    """Collects what the summary is to say. Steps append to its lists."""

    details: list[str] = field(default_factory=list)
    """These say how the source was read."""
    warnings: list[str] = field(default_factory=list)
    guessed_encodings: list[str] = field(default_factory=list)
    """These warnings go with a refusal too: a garbled table shows as missing columns or files."""
    doubts: list[str] = field(default_factory=list)
    """These say what would give other labels or another task, and how to get them."""
    split_doubts: list[str] = field(default_factory=list)
    """These say that images are held out, which were not read so."""
    texts_read: list[str] = field(default_factory=list)

    def blank(self) -> "Notes":
        """Return notes for one source, or for a reading that may be thrown away."""
        return Notes(guessed_encodings=self.guessed_encodings)

    def add(self, other: "Notes") -> None:
        self.details.extend(other.details)
        self.warnings.extend(other.warnings)
        self.doubts.extend(other.doubts)
        self.split_doubts.extend(other.split_doubts)
        self.texts_read.extend(other.texts_read)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Context:
    options: SourceOptions
    scratch: str
    relay: str | None = None
    """Where the workers may not see `scratch`, they see the files whose URLs begin with this."""
    output: OwnOutput | None = None
    given_split: str | None = None
    """The user has put all of the source in this split, as SPLIT=SOURCE."""
    named_split: str | None = None
    """The source's name stands for this split, which it gets unless it has splits of its own."""
    classes_are_legend: bool = False
    """The file of --classes is a legend of mask values, which masks in records no longer need."""
    explains: bool = False
    """If this is set, the source gets its `provenance`."""
    inherited: frozenset[str] = frozenset()
    """Only --like has brought these options, so they need not apply to any source."""
    joined: Sequence[JoinedTable] = ()
    notes: Notes = field(default_factory=Notes)

    @property
    def split(self) -> str | None:
        return self.given_split or self.named_split

    @property
    def labels_optional(self) -> bool:
        """Return whether labels may be absent, as they often are in a source that is one split."""
        return self.given_split is not None or self.named_split not in (None, TRAIN)

    @property
    def added_columns(self) -> list[str]:
        """Return the names of the columns that --match and --join bring."""
        fields = self.options.template.names if self.options.template else ()
        return [*dict.fromkeys([*fields, *(name for one in self.joined for name in one.columns)])]

    @property
    def has_added_labels(self) -> bool:
        return bool(self.added_labels)

    @property
    def added_labels(self) -> list[str]:
        """Return the added columns that hold the labels. One that is to be kept is not taken."""
        given, others = self.options.label_columns, self.options.further_columns
        names = [n for n in self.added_columns if given or named_place(others, n) is None]
        return [names[place] for place in label_places(names, given)]

    def doubt(self, *evidence: str) -> None:
        self.notes.doubts.extend(evidence)

    def doubt_splits(self, *evidence: str) -> None:
        self.notes.split_doubts.extend(evidence)

    def command(self, tree: Tree, *options: str) -> str:
        """Return the command that packs all of the tree, as the given split, with these options."""
        return pack_command(tree, [(self.given_split, "")], *options)

    def warn(self, *warnings: str) -> None:
        self.notes.warnings.extend(warnings)

    def describe(self, *details: str) -> None:
        self.notes.details.extend(filter(None, details))

    def open(self, location: str, role: str = "SOURCE") -> tuple[Tree, Entry | None]:
        """Return a folder or an archive as a tree; or a single file with the tree of its folder."""
        options = self.options
        tree, file = open_tree(
            location, self.scratch, options.byte_limit, role, options.text_encoding
        )
        if tree.guessed_name:
            self.notes.guessed_encodings.append(
                f"the names in {location} are not UTF-8, as in "
                f"'{shortened(tree.guessed_name, 40)}'. If that is garbled, name their encoding, "
                "as in --text-encoding gbk"
            )
        return tree, file

    def given_images(self) -> Tree | None:
        """Return the folder or archive of --images."""
        if (location := self.options.images_path) is None:
            return None
        tree, file = self.open(location, "--images")
        if file:
            raise UsageError(f"--images {location} is neither a folder nor an archive")
        return tree

    def inventory(self, tree: Tree) -> Inventory:
        return take_inventory(tree, self.options.byte_limit, self.output)

    def text(self, tree: Tree, file: Entry) -> str:
        if is_parquet(file.name):
            self.notes.texts_read.append(tree.shown(file.name))
            return "".join(self.parquet_lines(tree, file))
        return self.decode(tree.reader.read([file])[0], tree.shown(file.name))

    def parquet_lines(self, tree: Tree, file: Entry) -> Iterator[str]:
        """Yield a Parquet table as JSON Lines, so that it is read like any other table."""
        from recordsmith.sources.tables.parquet import ParquetFile, as_json_lines

        return as_json_lines(ParquetFile.of(tree, file, self.scratch, self.options.byte_limit))

    def decode(self, content: bytes, where: str) -> str:
        """Decode a file that gives paths, labels or names, and note any encoding but UTF-8."""
        given = self.options.text_encoding
        self.notes.texts_read.append(where)
        text, encoding = read_text(content, where, given)
        name = from_os_name(storage.split(where)[1].partition("?")[0])
        codec = codecs.lookup(encoding).name
        if codec not in _UTF8:
            self.describe(f"{name} read as {encoding}")
        # Any bytes pass for Windows-1252, so only the user can tell whether they are.
        if codec == "cp1252" and not given and not text.isascii():
            word = next(w[0] for w in re.finditer(r"[^\t-\r ,;|]+", text) if not w[0].isascii())
            self.notes.guessed_encodings.append(
                f"{name} is not UTF-8, and was read as Windows-1252: '{shortened(word, 40)}'. "
                "If that is garbled, name its encoding, as in --text-encoding gbk"
            )
        return text

"""Declares the options of `pack`, and checks them before any work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from recordsmith import options, storage
from recordsmith.dataset.naming import Output, is_split_name, usual_split
from recordsmith.errors import UsageError
from recordsmith.images.settings import ImageSettings
from recordsmith.options import ANNOTATED_TASKS, Amount, Datasets, PathLike
from recordsmith.options.declaring import declarations, flag_name, option
from recordsmith.options.shared import FOREIGN, ClusterOptions
from recordsmith.sources.options import (
    CHOOSING,
    COMMON,
    LABELS,
    PICTURES,
    SOURCES,
    SPLITS,
    SourceOptions,
)

DEFAULT_SHARD_BYTES = 128 << 20
USUAL_CHANNELS = ("auto", "1", "3", "4")
UPDATING, FILES = "Updating", "The files written"
HEADINGS = (COMMON, CHOOSING, PICTURES, LABELS, UPDATING, SPLITS, SOURCES, FOREIGN, FILES)
_picture = partial(option, changes_images=True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PackOptions(ClusterOptions, SourceOptions):
    """Each field is the option of the same name; docs/commands.md describes them."""

    size: int | tuple[int, int] | str | None = _picture(
        None, "Resize every image.", COMMON, "N|HxW", displaces=("shorter_side",)
    )
    fit: str = _picture("stretch", "How to reach --size.", PICTURES, choices=options.FITS)
    shorter_side: int | None = _picture(
        None, "Shrink, keeping the aspect ratio.", PICTURES, "N", least=1, displaces=("size", "fit")
    )
    filter: str = option("bilinear", "For resizing.", PICTURES, choices=options.FILTERS)
    channels: int | str = _picture(
        "auto",
        "auto: 1 if all are grey, else 3.",
        PICTURES,
        choices=USUAL_CHANNELS,
        displaces=("stack_channels",),
    )
    background: str | tuple[int, int, int] = option(
        "white", "What transparency is laid on.", PICTURES, "COLOUR"
    )
    exif: str = option("apply", "Orientation.", PICTURES, choices=("apply", "ignore"))
    encoding: str = _picture(
        "raw",
        "How pictures are stored.  [default: raw; original for boxes and masks]",
        COMMON,
        choices=options.ENCODINGS,
        displaces=("quality",),
    )
    quality: int | None = _picture(
        None, "For --encoding jpeg.  [default: 95]", PICTURES, "N", least=1, most=100
    )
    schema: str = _picture(
        "recordsmith",
        "The records' keys.",
        FILES,
        choices=options.SCHEMAS,
        displaces=("encoding", "quality", "channels", "dtype"),
    )
    label_offset: int = option(
        0, "Add this to each label.", LABELS, "N", (), -(2**31), 2**31, recorded="label_offset"
    )
    like: Datasets | None = option(
        None, "Keep its options, labels and splits.", UPDATING, "DATASET", is_path=True
    )
    lock: PathLike | None = option(
        None,
        "Keep labels, splits, groups and exclusions in this file, and add what is new.",
        UPDATING,
        "FILE",
        is_path=True,
    )
    exclude: PathLike | Sequence[PathLike] | None = option(
        None,
        "Leave out the images in verify's findings or in a list.",
        CHOOSING,
        "FILE",
        is_path=True,
        is_repeatable=True,
    )
    take: int | str | None = option(
        None, "Keep a stratified sample of each split.", CHOOSING, "N|P%", recorded="sample"
    )
    split: Mapping[str, int | str] | Sequence[str] | None = option(
        None,
        "Carve a split out of train.",
        COMMON,
        "NAME=N|P%",
        is_repeatable=True,
        recorded="carved",
    )
    split_by: str = option(
        "class",
        "class: seeded and stratified. order: the last records.",
        SPLITS,
        choices=("class", "order"),
        recorded="split_by",
        displaces=("group_similar",),
    )
    folds: int | None = option(
        None,
        "Divide train into stratified fold0, fold1 ...",
        SPLITS,
        "K",
        (),
        2,
        100,
        recorded="folds",
    )
    group_pattern: str | None = option(
        None,
        "Keep names with the same first capture in one split.",
        SPLITS,
        "REGEX",
        recorded="group_pattern",
        displaces=("split_by",),
    )
    group_similar: bool | None = option(
        None,
        "Keep look-alikes in one split.  [default]",
        SPLITS,
        recorded="groups_look_alikes",
        displaces=("split_by",),
    )
    no_group_similar: bool = option(
        False, "Let --split and --folds part look-alikes.", SPLITS, displaces=("group_similar",)
    )
    seed: int = option(0, "For the shuffle and the splits.", SPLITS, "N", least=0, recorded="seed")
    shuffle: bool = option(True, "Shuffle the records.", has_flag=False, recorded="is_shuffled")
    no_shuffle: bool = option(False, "Keep the source's order.", FILES)
    shards: int | None = option(
        None,
        "Shards for train; other splits get theirs in proportion.",
        FILES,
        "N",
        least=1,
        most=99_999,
        recorded="shards",
        displaces=("shard_size",),
    )
    shard_size: int | str | None = option(
        None,
        "Of each shard.  [default: 128MiB]",
        FILES,
        "SIZE",
        recorded="wanted_shard_bytes",
        displaces=("shards",),
    )
    compression: str | None = option(
        None, "[default: none; gzip for .gz]", FILES, choices=options.COMPRESSIONS
    )
    on_error: str = option("fail", "For bad images.", COMMON, choices=("fail", "skip"))
    max_skipped: int | str | None = option(None, "Fail if more are skipped.", CHOOSING, "N|P%")
    on_bad_box: str = option(
        "fail", "For a box that is empty or outside its image.", LABELS, choices=("fail", "drop")
    )
    dali_index: bool = option(False, "Also write DALI index files.", FILES, recorded="dali_index")
    tfds: bool = option(False, "Also write TensorFlow Datasets metadata.", FILES, recorded="tfds")
    config: PathLike | None = option(
        None, "Options from TOML.  [default: ./pyproject.toml]", UPDATING, "FILE", is_path=True
    )
    dry_run: bool = option(False, "Show how the source is read; write nothing.", COMMON)
    overwrite: bool = option(False, "Replace a dataset that is at OUTPUT.", COMMON)

    def __post_init__(self) -> None:
        super().__post_init__()
        shared = "that a group's names share: '(patient[0-9]+)_'"
        options.check_pattern("--group-pattern", self.group_pattern, shared)
        # These properties parse their options, and so raise for a bad value.
        _ = self.carved, self.exclude_files, self.shard_bytes, self.skip_limit, self.settings(3)
        _ = self.sample
        if conflict := self._conflict() or self._split_conflict():
            raise UsageError(conflict)

    def _conflict(self) -> str | None:
        if self.shards and self.shard_size:
            return "--shards and --shard-size exclude each other"
        if self.fit != "stretch" and not self.size:
            return "--fit needs --size"
        if self.task in options.ANNOTATED_TASKS and self.schema != "recordsmith":
            return f"--schema is for classes; {self.task} has the keys that its readers expect"
        if self.task in options.ANNOTATED_TASKS and self.encoding == "raw":
            return f"readers for {self.task} need image files; leave out --encoding raw"
        if self.schema == "imagenet" and self.encoding != "jpeg":
            return f"--schema imagenet stores JPEG files; leave out --encoding {self.encoding}"
        if self.sample and not self.sample.value:
            return f"--take {self.take} takes nothing"
        if self.max_skipped is not None and self.on_error != "skip":
            return "--max-skipped needs --on-error skip"
        if self.stacked and str(self.channels) not in ("auto", str(len(self.stacked))):
            return f"--stack-channels makes {len(self.stacked)} channels; leave out --channels"
        return None

    def _split_conflict(self) -> str | None:
        if self.group_similar and self.no_group_similar:
            return "--group-similar and --no-group-similar exclude each other"
        flag = next(map(flag_name, self.grouping), None)
        if flag and not (self.new_splits or self.like or self.lock):
            return f"{flag} needs --split or --folds"
        if flag and self.split_by == "order":
            return f"{flag} and --split-by order exclude each other"
        if self.folds and self.split_by == "order" and not self.carved:
            return "--split-by order is for --split; --folds are always stratified"
        return None

    @property
    def groups_look_alikes(self) -> bool | None:
        """Return whether look-alikes are grouped, or None so that --like inherits no answer."""
        if self.group_similar is not None:
            return bool(self.group_similar)
        if self.no_group_similar:
            return False
        return True if self.new_splits and self.split_by != "order" else None

    @property
    def grouping(self) -> dict[str, str | bool]:
        """Return the grouping options that apply."""
        given = {
            "group_column": self.group_column,
            "group_pattern": self.group_pattern,
            "group_similar": self.groups_look_alikes,
        }
        return {key: value for key, value in given.items() if value}

    @property
    def fold_names(self) -> list[str]:
        return [f"fold{number}" for number in range(self.folds or 0)]

    @property
    def new_splits(self) -> list[str]:
        return [*self.carved, *self.fold_names]

    @property
    def is_shuffled(self) -> bool:
        return self.shuffle and not self.no_shuffle

    @property
    def sample(self) -> Amount | None:
        return None if self.take is None else options.parse_amount("--take", self.take)

    @property
    def given_channels(self) -> int | None:
        return len(self.stacked) or (None if self.channels == "auto" else int(self.channels))

    @property
    def exclude_files(self) -> list[str]:
        return [*map(storage.locate, options.parse_paths("--exclude", self.exclude))]

    @property
    def carved(self) -> dict[str, Amount]:
        splits = options.parse_pairs("--split", self.split, "NAME=COUNT or NAME=P%")
        for name in splits:
            if not (isinstance(name, str) and is_split_name(name)) or usual_split(name) == "train":
                raise UsageError(f"--split cannot make a split called '{name}'")
        return {
            name: options.parse_amount(f"--split {name}", value) for name, value in splits.items()
        }

    @property
    def shares(self) -> dict[str, str]:
        return {name: str(amount) for name, amount in self.carved.items()}

    @property
    def lock_path(self) -> str | None:
        if self.lock == "":
            raise UsageError("--lock takes the path of a file")
        return None if self.lock is None else storage.locate(self.lock)

    @property
    def shard_bytes(self) -> int:
        size = DEFAULT_SHARD_BYTES if self.shard_size is None else self.shard_size
        return options.parse_bytes("--shard-size", size)

    @property
    def wanted_shard_bytes(self) -> int | None:
        """Return what the manifest records for --shard-size, which --shards overrules."""
        return None if self.shards else self.shard_bytes

    @property
    def skip_limit(self) -> Amount | None:
        limit = self.max_skipped
        return None if limit is None else options.parse_amount("--max-skipped", limit)

    def settings(self, channels: int) -> ImageSettings:
        """Return the image settings. `channels` is what `--channels auto` has come to."""
        stores_files = self.schema == "imagenet" or self.task in options.ANNOTATED_TASKS
        return ImageSettings(
            channels=self.given_channels or channels,
            size=None if self.size is None else options.parse_size("--size", self.size),
            fit=self.fit,
            shorter_side=self.shorter_side,
            filter=self.filter,
            background=options.parse_colour(self.background),
            exif=self.exif,
            dtype=self.packed_dtype,
            encoding=self.encoding,
            quality=self.quality,
            stack_channels=self.stacked,
            keeps_jpeg=stores_files and self.encoding != "png" and self.quality is None,
        )

    def compression_for(self, output: Output) -> str:
        if output.is_gzip and self.compression not in (None, "gzip"):
            raise UsageError(f"an OUTPUT that ends in .gz means gzip, not {self.compression}")
        compression = self.compression or ("gzip" if output.is_gzip else "none")
        if compression != "none" and (self.dali_index or self.tfds):
            flag, reader = ("--tfds", "TFDS") if self.tfds else ("--dali-index", "DALI")
            raise UsageError(f"{flag}: {reader} cannot read compressed shards")
        return compression

    def arrangement(self) -> dict[str, Any]:
        """Return the recorded options, by which a rerun tells whether it would write the same."""
        return {name: _plain(getattr(self, one.recorded)) for name, one in RECORDED.items()}


DECLARED = declarations(PackOptions)
RECORDED = {name: declared for name, declared in DECLARED.items() if declared.recorded}


def _plain(value: Any) -> Any:
    """Return the value as JSON holds it. A mapping becomes pairs, whose order counts."""
    if isinstance(value, Amount):
        return str(value)
    if isinstance(value, dict | tuple):
        return [*map(_plain, value.items() if isinstance(value, dict) else value)]
    return value.item() if hasattr(value, "item") else value  # It may be one of NumPy's numbers.


Keywords = Mapping[str, Any]


def pack_options(keywords: Keywords) -> PackOptions:
    """Return the options, with the defaults that depend on the schema and the task."""
    if keywords.get("schema") == "imagenet":  # It keeps a JPEG as "original" does.
        keywords = {"channels": 3, **keywords}
        if keywords.get("encoding") in (None, "original"):
            keywords["encoding"] = "jpeg"
    if keywords.get("task") in ANNOTATED_TASKS:
        keywords = {"encoding": "original", **keywords}
    return PackOptions(**keywords)

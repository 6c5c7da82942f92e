"""The options of `pack`, checked before any work."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recordsmith import options, storage
from recordsmith.dataset.naming import Output, is_split_name, usual_split
from recordsmith.errors import UsageError
from recordsmith.images.settings import ImageSettings
from recordsmith.options import (
    ANNOTATED_TASKS,
    Amount,
    Datasets,
    PathLike,
    Shape,
    check_choice,
    check_whole,
)
from recordsmith.options.shared import ClusterOptions, DecodingOptions, ReadOptions
from recordsmith.sources.formats import SOURCE_FORMATS

DEFAULT_SHARD_BYTES = 128 << 20
_MOST_FOLDS = 100


@dataclass(frozen=True, kw_only=True)
class PackOptions(ClusterOptions, DecodingOptions):
    """Each is the command-line option of the same name; docs/commands.md describes them."""

    source_format: str = "auto"
    task: str = "auto"
    size: int | tuple[int, int] | str | None = None
    fit: str = "stretch"
    shorter_side: int | None = None
    filter: str = "bilinear"
    channels: int | str = "auto"
    background: str | tuple[int, int, int] = "white"
    exif: str = "apply"
    dtype: str = "uint8"
    encoding: str = "raw"
    quality: int | None = None
    stack_channels: Sequence[str] | str | None = None
    classes: PathLike | None = None
    labels: str = "auto"
    schema: str = "recordsmith"
    label_offset: int = 0
    like: Datasets | None = None
    lock: PathLike | None = None
    exclude: PathLike | Sequence[PathLike] | None = None
    only_classes: Sequence[str] | str | None = None
    take: int | str | None = None
    split: Mapping[str, int | str] | None = None
    split_by: str = "class"
    folds: int | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    group_similar: bool | None = None
    no_group_similar: bool = False
    seed: int = 0
    shuffle: bool = True
    no_shuffle: bool = False
    shards: int | None = None
    shard_size: int | str | None = None
    compression: str | None = None
    on_error: str = "fail"
    max_skipped: int | str | None = None
    path_column: str | None = None
    label_column: Sequence[str] | str | None = None
    split_column: str | None = None
    keep_columns: Sequence[str] | str | None = None
    label_pattern: str | None = None
    transpose: bool = False
    images: PathLike | None = None
    annotations: PathLike | None = None
    on_bad_box: str = "fail"
    text_encoding: str | None = None
    image_key: str | None = None
    label_key: str | None = None
    shape: Shape | str | None = None
    channels_first: bool = False
    bgr: bool = False
    dali_index: bool = False
    tfds: bool = False
    overwrite: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("--source-format", self.source_format, SOURCE_FORMATS)
        check_choice("--task", self.task, ("auto", *options.TASKS))
        check_choice("--channels", str(self.channels), ("auto", "1", "3", "4"))
        check_choice("--labels", self.labels, ("auto", "index", "coarse"))
        check_choice("--split-by", self.split_by, ("class", "order"))
        check_choice("--compression", self.compression or "none", options.COMPRESSIONS)
        check_choice("--on-error", self.on_error, ("fail", "skip"))
        check_choice("--on-bad-box", self.on_bad_box, ("fail", "drop"))
        check_choice("--schema", self.schema, options.SCHEMAS)
        check_whole("--label-offset", self.label_offset, -(2**31), 2**31)
        check_whole("--seed", self.seed, 0)
        check_whole("--shards", self.shards, 1, 99_999)
        check_whole("--folds", self.folds, 2, _MOST_FOLDS)
        column = self.group_column
        if column is not None and not (isinstance(column, str) and column):
            raise UsageError(f"--group-column takes the name of a column, not {column!r}")
        shared = "that a group's names share: '(patient[0-9]+)_'"
        options.check_pattern("--group-pattern", self.group_pattern, shared)
        options.check_pattern(
            "--label-pattern", self.label_pattern, "that names the class: '([a-z]+)_'"
        )
        # These properties parse their options, and so raise for a bad value.
        _ = self.carved, self.exclude_files, self.shard_bytes, self.skip_limit, self.settings(3)
        _ = self.kept_columns, self.label_columns, self.kept_classes, self.sample, self.reading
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
        if len({name.lower() for name in self.stacked if name}) != len(self.stacked):
            return "--stack-channels takes different names, such as red,green,blue,yellow"
        return None

    def _split_conflict(self) -> str | None:
        if self.group_similar and self.no_group_similar:
            return "--group-similar and --no-group-similar exclude each other"
        option = next((f"--{key.replace('_', '-')}" for key in self.grouping), None)
        if option and not (self.new_splits or self.like or self.lock):
            return f"{option} needs --split or --folds"
        if option and self.split_by == "order":
            return f"{option} and --split-by order exclude each other"
        if self.folds and self.split_by == "order" and not self.carved:
            return "--split-by order is for --split; --folds are always stratified"
        return None

    @property
    def groups_look_alikes(self) -> bool:
        if self.group_similar is not None:
            return bool(self.group_similar)
        return bool(self.new_splits) and self.split_by != "order" and not self.no_group_similar

    @property
    def grouping(self) -> dict[str, str | bool]:
        """The grouping options that apply."""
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
    def stacked(self) -> tuple[str, ...]:
        names = self.stack_channels or ()
        return tuple(n.strip() for n in (names.split(",") if isinstance(names, str) else names))

    @property
    def kept_classes(self) -> tuple[str, ...]:
        return options.parse_names("--only-classes", self.only_classes)

    @property
    def sample(self) -> Amount | None:
        return None if self.take is None else options.parse_amount("--take", self.take)

    @property
    def reading(self) -> ReadOptions:
        """Of records among the sources."""
        return ReadOptions(
            image_key=self.image_key,
            label_key=self.label_key,
            shape=self.shape,
            dtype=self.dtype,
            channels_first=self.channels_first,
            bgr=self.bgr,
        )

    @property
    def packed_dtype(self) -> str:
        """The other types only say what records hold, and float32 takes their place."""
        return self.dtype if self.dtype in options.PACKED_DTYPES else "float32"

    @property
    def kept_columns(self) -> tuple[str, ...]:
        return options.parse_names("--keep-columns", self.keep_columns)

    @property
    def label_columns(self) -> str | None:
        """Joined by commas. Only the table can tell whether a comma is part of one name."""
        if self.label_column is None or isinstance(self.label_column, str):
            return self.label_column
        return ",".join(options.parse_names("--label-column", self.label_column))

    @property
    def given_channels(self) -> int | None:
        return len(self.stacked) or (None if self.channels == "auto" else int(self.channels))

    @property
    def exclude_files(self) -> list[str]:
        given = () if self.exclude is None else self.exclude
        paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(path, str | os.PathLike) and path != "" for path in paths):
            raise UsageError(f"--exclude takes the path of a file, not {self.exclude!r}")
        return [storage.locate(path) for path in paths]

    @property
    def carved(self) -> dict[str, Amount]:
        if not isinstance(self.split or {}, Mapping):
            raise UsageError('split takes a mapping, such as {"val": "10%"}')
        for name in self.split or {}:
            if not is_split_name(name) or usual_split(name) == "train":
                raise UsageError(f"--split cannot make a split called '{name}'")
        splits = (self.split or {}).items()
        return {name: options.parse_amount(f"--split {name}", value) for name, value in splits}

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
    def skip_limit(self) -> Amount | None:
        limit = self.max_skipped
        return None if limit is None else options.parse_amount("--max-skipped", limit)

    def settings(self, channels: int) -> ImageSettings:
        """`channels` is what `--channels auto` has come to."""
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
            option, reader = ("--tfds", "TFDS") if self.tfds else ("--dali-index", "DALI")
            raise UsageError(f"{option}: {reader} cannot read compressed shards")
        return compression

    def arrangement(self) -> dict[str, Any]:
        """For the manifest, by which a rerun tells whether it would write the same."""
        further = {
            "folds": self.folds and int(self.folds),
            **self.grouping,
            "only_classes": [*self.kept_classes],
            "take": self.sample and str(self.sample),
            "label_offset": int(self.label_offset),
            "task": self.task != "auto" and self.task,
            "label_column": self.task not in ("auto", "classification") and self.label_columns,
            "keep_columns": [*self.kept_columns],
            "label_pattern": self.label_pattern,
            "transpose": bool(self.transpose),
        }
        return {
            "shuffle": self.is_shuffled,
            "seed": int(self.seed),
            "split": [[*share] for share in self.shares.items()],
            "split_by": self.split_by,
            "shards": self.shards and int(self.shards),
            "shard_size": None if self.shards else self.shard_bytes,
            "dali_index": bool(self.dali_index),
            "tfds": bool(self.tfds),
            # These are absent unless given, so that other manifests keep their released bytes.
            **{key: value for key, value in further.items() if value},
        }


Keywords = Mapping[str, Any]


def pack_options(keywords: Keywords) -> PackOptions:
    """With the defaults that depend on the schema and the task."""
    if keywords.get("schema") == "imagenet":  # It keeps a JPEG as "original" does.
        keywords = {"channels": 3, **keywords}
        if keywords.get("encoding") in (None, "original"):
            keywords["encoding"] = "jpeg"
    if keywords.get("task") in ANNOTATED_TASKS:
        keywords = {"encoding": "original", **keywords}
    return PackOptions(**keywords)

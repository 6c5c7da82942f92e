"""Declares the options of `pack` that say how its sources are read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import cast

from recordsmith import options, storage
from recordsmith.errors import UsageError
from recordsmith.options import PathLike, check_text, parse_pairs, parse_paths
from recordsmith.options.declaring import option
from recordsmith.options.shared import DecodingOptions, ReadOptions, WorkerOptions
from recordsmith.sources.registry import SOURCE_FORMATS
from recordsmith.sources.templates import Template, has_fields, parse_template
from recordsmith.text import nfc
from recordsmith.textfile import check_encoding

COMMON, CHOOSING, PICTURES = "Common options", "Choosing images", "Pictures"
LABELS, SPLITS, SOURCES = "Labels, boxes and masks", "Splits", "Tables and other sources"
DEFAULT_BOX_FORMAT = "rel_yxyx"
BOX_FORMATS = (
    *("xyxy", "yxyx", "xywh", "center_xywh", "center_yxhw"),
    *("rel_xyxy", DEFAULT_BOX_FORMAT, "rel_xywh", "rel_center_xywh"),
)
_per_source = partial(option, is_per_source=True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SourceOptions(ReadOptions, WorkerOptions, DecodingOptions):
    source_format: str = _per_source(
        "auto", f"{', '.join(SOURCE_FORMATS)}.", SOURCES, "NAME", SOURCE_FORMATS
    )
    task: str = option(
        "auto",
        f"{', '.join(options.TASKS)}.",
        COMMON,
        "TASK",
        ("auto", *options.TASKS),
        recorded="given_task",
    )
    classes: PathLike | Sequence[str] | None = option(
        None,
        "Fixes the labels: a list of names, a manifest, a label map or a legend.",
        LABELS,
        "FILE",
        is_path=True,
    )
    labels: str = option(
        "auto",
        "auto: numbered classes keep their number. index: count from 0. coarse: CIFAR-100's 20.",
        LABELS,
        choices=("auto", "index", "coarse"),
    )
    only_classes: Sequence[str] | str | None = option(
        None, "Leave out the other classes.", CHOOSING, "A,B,...", recorded="kept_classes"
    )
    rename_class: Mapping[str, str] | Sequence[str] | str | None = _per_source(
        None,
        "Rename or merge classes. OLD= removes one.",
        LABELS,
        "OLD=NEW",
        is_repeatable=True,
        recorded="renames",
    )
    match: str | None = _per_source(
        None,
        "Take the images whose path fits; each {field} is a column.",
        SOURCES,
        "TEMPLATE",
        recorded="match",
    )
    join: PathLike | Sequence[PathLike] | None = _per_source(
        None,
        "Add this table's columns to the images that it names.",
        SOURCES,
        "TABLE",
        is_path=True,
        is_repeatable=True,
    )
    path_column: str | None = _per_source(None, "The column of the images.", SOURCES, "NAME")
    label_column: Sequence[str] | str | None = _per_source(
        None, "The column of the labels, or several.", SOURCES, "A,B,...", recorded="target_columns"
    )
    split_column: str | None = _per_source(None, "The column of the splits.", SOURCES, "NAME")
    group_column: str | None = option(
        None,
        "Keep rows that share its value in one split.",
        SPLITS,
        "NAME",
        recorded="group_column",
        displaces=("split_by",),
    )
    keep_columns: Sequence[str] | str | None = option(
        None, "Store these columns as features.", SOURCES, "A,B,...", recorded="kept_columns"
    )
    label_pattern: str | None = _per_source(
        None,
        "The class is the first capture in a file's name.",
        LABELS,
        "REGEX",
        recorded="label_pattern",
    )
    images: PathLike | None = _per_source(
        None, "Where a table's paths start.", SOURCES, "FOLDER", is_path=True
    )
    annotations: PathLike | None = _per_source(
        None,
        "The boxes or masks: a path, a glob, or a template as for --match.",
        LABELS,
        "PATH",
        is_path=True,
    )
    box_format: str | None = option(
        None, "The form of the samples' boxes.", choices=BOX_FORMATS, has_flag=False
    )
    text_encoding: str | None = _per_source(
        None, "Of tables and class files.  [default: by content]", SOURCES, "NAME"
    )
    stack_channels: Sequence[str] | str | None = option(
        None,
        "Make one image of 1_A.png, 1_B.png ...",
        PICTURES,
        "A,B,...",
        changes_images=True,
        displaces=("channels",),
    )
    transpose: bool = _per_source(
        False, "Swap rows and columns, as EMNIST needs.", PICTURES, recorded="transpose"
    )
    dtype: str | None = option(
        None,
        "uint8, uint16 or float32; or what raw records hold.  [default: uint8]",
        PICTURES,
        "TYPE",
        options.STORED_DTYPES,
        changes_images=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_text("--path-column", self.path_column)
        check_text("--split-column", self.split_column)
        column = self.group_column
        if column is not None and not (isinstance(column, str) and column):
            raise UsageError(f"--group-column takes the name of a column, not {column!r}")
        options.check_pattern(
            "--label-pattern", self.label_pattern, "that names the class: '([a-z]+)_'"
        )
        if self.text_encoding is not None:
            check_encoding(self.text_encoding)
        if len({name.lower() for name in self.stacked}) != len(self.stacked):
            raise UsageError(
                "--stack-channels takes different names, such as red,green,blue,yellow"
            )
        # These properties parse their options, and so raise for a bad value.
        _ = self.kept_columns, self.label_columns, self.kept_classes, self.class_list
        _ = self.annotations_path, self.template, self.annotation_template
        _ = self.renames, self.joined_paths

    @property
    def classes_path(self) -> str | None:
        is_path = self.classes and not isinstance(self.classes, list | tuple)
        return storage.locate(cast(PathLike, self.classes)) if is_path else None

    @property
    def class_list(self) -> list[str]:
        """Return the names, if `classes` is a list of them and no file."""
        if self.classes is None or isinstance(self.classes, str | bytes | os.PathLike):
            return []
        given = self.classes if isinstance(self.classes, list | tuple) else []
        names = [nfc(name).strip() for name in given if isinstance(name, str)]
        if not given or len({*names} - {""}) < len(given):
            raise UsageError("classes takes the path of a file, or a list of different names")
        return names

    @property
    def classes_origin(self) -> str | None:
        """Return the path of the classes, or what messages call their list."""
        return "`classes`" if self.class_list else self.classes_path

    @property
    def images_path(self) -> str | None:
        return storage.locate(self.images) if self.images else None

    @property
    def annotations_path(self) -> str | None:
        return storage.locate(self.annotations) if self.annotations else None

    @cached_property
    def template(self) -> Template | None:
        return None if self.match is None else parse_template("--match", self.match)

    @cached_property
    def annotation_template(self) -> Template | None:
        text = os.fsdecode(self.annotations or "")
        is_template = has_fields(text) and not os.path.lexists(text)
        return parse_template("--annotations", text) if is_template else None

    @property
    def joined_paths(self) -> list[str]:
        return [*map(storage.locate, parse_paths("--join", self.join))]

    @property
    def renames(self) -> dict[str, str]:
        """Return the new name of each class. It is '' for one that is removed."""
        pairs = parse_pairs("--rename-class", self.rename_class, "OLD=NEW, or OLD= to remove one")
        if odd := [new for new in pairs.values() if type(new) not in (str, int)]:
            raise UsageError(
                f"--rename-class takes a name, or '' to remove a class; not {odd[0]!r}"
            )
        return {nfc(str(old)).strip(): nfc(str(new)).strip() for old, new in pairs.items()}

    @property
    def given_columns(self) -> tuple[str, ...]:
        labels = (self.label_columns or "").split(",")
        return tuple(filter(None, [*labels, self.split_column, *self.further_columns]))

    @property
    def stacked(self) -> tuple[str, ...]:
        return options.parse_names("--stack-channels", self.stack_channels or None)

    @property
    def kept_classes(self) -> tuple[str, ...]:
        return options.parse_names("--only-classes", self.only_classes)

    @property
    def kept_columns(self) -> tuple[str, ...]:
        return options.parse_names("--keep-columns", self.keep_columns)

    @property
    def further_columns(self) -> tuple[str, ...]:
        """Return the names of the columns to group by and to keep."""
        return (*filter(None, [self.group_column]), *self.kept_columns)

    @property
    def label_columns(self) -> str | None:
        """Return the names joined by commas. Only a table can tell if a name holds one itself."""
        if self.label_column is None or isinstance(self.label_column, str):
            return self.label_column
        return ",".join(options.parse_names("--label-column", self.label_column))

    @property
    def given_task(self) -> str | None:
        return None if self.task == "auto" else self.task

    @property
    def target_columns(self) -> str | None:
        """Return the label columns for --like to inherit. A column of classes may be renamed."""
        is_plain = self.task in ("auto", options.CLASSIFICATION) and not self.match
        return None if is_plain else self.label_columns

    @property
    def packed_dtype(self) -> str:
        """Return the type to store. It is float32 for a type that records can only be read as."""
        dtype = self.dtype or "uint8"
        return dtype if dtype in options.PACKED_DTYPES else "float32"

    @property
    def reading(self) -> ReadOptions:
        """Return the options for reading TFRecords among the sources."""
        return ReadOptions(**{one.name: getattr(self, one.name) for one in fields(ReadOptions)})

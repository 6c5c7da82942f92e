"""`unpack`: records back to split and class folders, without losing a bit of any pixel."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles, RecordFile, sound_blocks
from recordsmith.dataset.inference import find_schema
from recordsmith.dataset.naming import LAYOUT_NAME, split_within
from recordsmith.errors import DataError, UsageError, machine_errors
from recordsmith.images import encode
from recordsmith.images.decode import read_header
from recordsmith.images.identify import has_picture_extension, picture_format
from recordsmith.options import (
    MAX_BYTES,
    MAX_PIXELS,
    PathLike,
    Progress,
    check_whole,
    parse_bytes,
)
from recordsmith.options.keywords import with_keywords
from recordsmith.output.new_folder import filling
from recordsmith.schema.items import Item, RecordFault, ask_for_shape, decode_item, read_item
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import ReadOptions, Schema
from recordsmith.text import redacted
from recordsmith.tfrecord.scanner import Block
from recordsmith.unpacking.file_names import Names, safe_name
from recordsmith.workers import Context, ProgressCounter, open_pool

Label = int | str
_NO_WAY_BACK = ""
"""Stands among the options for `pack` where none would give the same records."""


@dataclass(frozen=True, kw_only=True)
class UnpackOptions(ReadOptions):
    max_pixels: int = MAX_PIXELS
    max_bytes: int | str = MAX_BYTES
    workers: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("--max-pixels", self.max_pixels)
        check_whole("--workers", self.workers)


@dataclass(frozen=True, kw_only=True)
class UnpackResult:
    records: int
    folder: str
    splits: dict[str, int]
    _pack_options: tuple[str, ...] | None = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        splits = {name: {"records": count} for name, count in self.splits.items()}
        return {"records": self.records, "folder": redacted(self.folder), "splits": splits}


class _ImageFile(NamedTuple):
    label: Label
    stem: str
    extension: str
    content: bytes
    pack_options: tuple[str, ...]


@with_keywords(UnpackOptions)
def unpack(dataset: PathLike, folder: PathLike, options: UnpackOptions) -> UnpackResult:
    """Write each record's image as `folder/[SPLIT/]CLASS/NAME`. The folder must be new or empty."""
    with machine_errors():
        found, target = discover_one(dataset), storage.locate(folder)
        found.require_whole()
        schema = find_schema(found, options)
        with filling(target) as place, open_pool(options.workers, processes=False) as pool:
            writer = _Writer(found, schema, options, place)
            counter = ProgressCounter(options.progress, sum(file.size for file in found.files))
            # One task, since names must be claimed in order; the workers share its encoding.
            pool.run(writer.write_all, [found], 1, counter.advance)
    hints = None if _NO_WAY_BACK in writer.pack_options else tuple(sorted(writer.pack_options))
    return UnpackResult(
        records=writer.counts.total(),
        folder=target,
        splits=dict(writer.counts),
        _pack_options=hints,
    )


class _Writer:
    def __init__(
        self, dataset: DatasetFiles, schema: Schema, options: UnpackOptions, place: str
    ) -> None:
        self._schema, self._options, self._place = schema, options, place
        self._store = storage.store_for(place)
        self._table = dataset.classes
        self._has_split_folders = dataset.splits != ["train"]
        self._names, self._class_names = Names(), Names()
        self._folders: dict[Label, str] = {}
        self._made: set[str] = set()
        self._is_labelled: dict[str, bool] = {}
        self.counts = Counter[str]()
        self.pack_options: set[str] = {_NO_WAY_BACK} if schema.unread_label else set()
        for label, name in dataset.classes.items():
            self._class_folder(name if schema.label_is_text else label)

    def write_all(self, dataset: DatasetFiles, context: Context) -> None:
        max_bytes = parse_bytes("--max-bytes", self._options.max_bytes)
        for file in dataset.files:
            convert = partial(_image_files, file, self._schema, self._options.max_pixels)
            for images in context.map(convert, sound_blocks(file, max_bytes)):
                for image in images:
                    self._write_image(file.split, image)
                context.advance(0)
            if file.listed and storage.sha256(file.path) != file.listed.sha256:
                raise DataError(
                    f"{file.path} is not the shard that the manifest lists, so its labels may "
                    "mean other classes",
                    advice="Restore it, or unpack it away from the manifest.",
                )
            context.advance(file.size)
        if not self.counts:
            raise DataError(f"{dataset.name} has no records")
        if layout := self._layout():
            self._write(LAYOUT_NAME, json.dumps(layout, indent=1).encode())

    def _class_folder(self, label: Label) -> str:
        if label not in self._folders:
            name = self._table.get(label, str(label)) if isinstance(label, int) else label
            self._folders[label] = self._class_names.claim(safe_name(name))
        return self._folders[label]

    def _write_image(self, split: str, image: _ImageFile) -> None:
        parts = [split] if self._has_split_folders else []
        parts += [] if image.label == UNLABELLED else [self._class_folder(image.label)]
        self._write(
            self._names.claim("/".join([*parts, image.stem]), image.extension), image.content
        )
        self.counts[split] += 1
        self.pack_options.update(image.pack_options)
        is_labelled = image.label != UNLABELLED
        if self._is_labelled.setdefault(split, is_labelled) != is_labelled:
            self.pack_options.add(_NO_WAY_BACK)

    def _write(self, name: str, content: bytes) -> None:
        path = storage.join(self._place, name)
        if (folder := storage.split(path)[0]) not in self._made:
            self._store.make_folder(folder)
            self._made.add(folder)
        if storage.is_url(path):
            storage.write(path, content)
        else:
            with open(path, "xb") as file:  # Syncing each small file would take far longer.
                file.write(content)

    def _layout(self) -> dict[str, Any] | None:
        """For `pack`, where the folders' names alone would not give the same labels and splits."""
        rows = self._class_rows()
        folders = [row["folder"] for row in sorted(rows, key=lambda row: row["label"])]
        is_numbered = all(re.fullmatch("[0-9]+", folder) for folder in folders)
        implied = {f: int(f) if is_numbered else n for n, f in enumerate(sorted(folders))}
        used = {storage.split(folder)[1] for folder in self._made}
        is_plain = (
            len(rows) > 1
            and all(implied[r["folder"]] == r["label"] and r["name"] == r["folder"] for r in rows)
            and all(folder in used and not split_within(folder) for folder in folders)
            and set(self.counts) <= {"train", "val", "test"}
        )
        return None if is_plain else {"split_folders": self._has_split_folders, "classes": rows}

    def _class_rows(self) -> list[dict[str, Any]]:
        numbers = {name: number for number, name in self._table.items()}
        unknown = sorted(str(name) for name in self._folders if name not in numbers)
        numbers |= {name: n for n, name in enumerate(unknown, max(self._table, default=-1) + 1)}
        return [
            {"label": label, "name": self._table.get(label, str(label)), "folder": folder}
            if isinstance(label, int)
            else {"label": numbers[label], "name": label, "folder": folder}
            for label, folder in self._folders.items()
        ]


def _image_files(
    file: RecordFile, schema: Schema, max_pixels: int, block: Block
) -> list[_ImageFile]:
    if schema.image_key is None:
        raise DataError(f"{file.path}: no feature looks like an image", advice="Give --image-key.")
    images = []
    for index in range(len(block.starts)):
        record = block.first_record + index
        try:
            item = read_item(block.payload(index), schema)
            label = UNLABELLED if item.label is None else item.label
            images.append(
                _ImageFile(label, _stem(item, record), *_file_of(item, schema, max_pixels))
            )
        except RecordFault as fault:
            raise DataError(
                f"{file.path}, record {record} at offset {block.offset(index)}: {fault}",
                advice="If it is misread, see --shape, --dtype, --image-key and --label-key.",
            ) from fault
    return images


def _stem(item: Item, record: int) -> str:
    name = re.split(r"[/\\]", item.source or "")[-1]
    return safe_name(
        name.rpartition(".")[0] if has_picture_extension(name) else name or f"{record:06}"
    )


def _file_of(item: Item, schema: Schema, max_pixels: int) -> tuple[str, bytes, tuple[str, ...]]:
    """The extension, the content, and what `pack` needs to make the same pixels of it."""
    try:
        pixels = decode_item(item, schema, max_pixels)
    except RecordFault:
        if item.format != "encoded":
            raise
        # A stored file comes out as it is, sound or not: that is how people get at a bad one.
        return _extension(item.content), item.content, (_NO_WAY_BACK,)
    if pixels is None:
        raise UsageError(ask_for_shape(item))
    dtype = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float32"
    hints = (f"--dtype {dtype}",) * (dtype != "uint8") + ("--channels 4",) * (pixels.shape[2] == 4)
    if pixels.shape[2] not in (1, 3, 4) or pixels.dtype.name not in (dtype, "float16"):
        hints = (_NO_WAY_BACK,)
    if item.format == "encoded":
        # TensorFlow ignores the orientation, so the records' pixels are the unturned ones.
        is_turned = read_header(item.content).orientation != 1
        return _extension(item.content), item.content, hints + ("--exif ignore",) * is_turned
    if dtype != "float32" and pixels.shape[2] <= 4:
        return ".png", encode.to_png(pixels), hints
    return ".tiff", encode.to_tiff(pixels), hints


def _extension(content: bytes) -> str:
    return "." + (picture_format(content) or "bin").lower().replace("jpeg", "jpg")

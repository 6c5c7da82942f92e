"""Unpacks one dataset into a folder."""

from dataclasses import dataclass, field
from functools import partial

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.reading import FileReader
from recordsmith.dataset.sharing import map_blocks
from recordsmith.display import Displayed, short_repr
from recordsmith.errors import DataError, machine_errors
from recordsmith.options import DETECTION, SEGMENTATION, PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.options.shared import DecodingOptions, ReadOptions, WorkerOptions
from recordsmith.output.new_folder import filling
from recordsmith.progress import step
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import CLASS_TEXT_KEY, COLOUR_SPACE_KEY, SOURCE_ID_KEY
from recordsmith.text import Json, counted, redacted
from recordsmith.unpacking.class_folders import ClassFolderWriter
from recordsmith.unpacking.coco import CocoWriter
from recordsmith.unpacking.folder import FolderWriter
from recordsmith.unpacking.image_files import image_files
from recordsmith.unpacking.mask_folders import MaskFolderWriter
from recordsmith.workers import TaskContext, open_pool


@dataclass(frozen=True, kw_only=True)
class UnpackOptions(WorkerOptions, DecodingOptions, ReadOptions):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class UnpackResult(Displayed):
    records: int
    folder: str
    splits: dict[str, int]
    warnings: tuple[str, ...]
    """There is one warning for each file that is not the picture that its record describes."""
    _origin: tuple[DatasetFiles, Schema] = field(compare=False)
    _companions: dict[str, str]
    _pack_command: str | None
    _differences: tuple[str, ...]

    def __repr__(self) -> str:
        warnings = counted(len(self.warnings), "warning") if self.warnings else ""
        return short_repr(f"unpack {self.folder}", counted(self.records, "image"), warnings)

    def to_json(self) -> Json:
        splits = {name: {"records": count} for name, count in self.splits.items()}
        where = {"records": self.records, "folder": redacted(self.folder), "splits": splits}
        return where | {"warnings": list(self.warnings)}


@with_keywords(UnpackOptions)
def unpack(dataset: PathLike, folder: PathLike, options: UnpackOptions) -> UnpackResult:
    """Write each record's image as `folder/[SPLIT/]CLASS/NAME`. The folder must be new or empty.

    Label lists, numbers and kept columns go into the table `folder/labels.csv`. Boxes go into a
    COCO JSON for each split, and masks into a folder beside the images.
    """
    with machine_errors():
        found, target = discover_one(dataset), storage.locate(folder)
        found.require_whole()
        schema = _with_wanted_features(find_schema(found, options, options.byte_limit))
        with filling(target) as place, open_pool(options.workers, processes=False) as pool:
            writer = _writer_class(schema)(found, schema, place)
            with step(options.progress, "Unpacking", sum(f.size for f in found.files)) as advance:
                # One task, since names must be claimed in order; the workers share its encoding.
                pool.run(partial(_write_all, schema, options, writer), [found], 1, advance)
    return UnpackResult(
        records=writer.counts.total(),
        folder=target,
        splits=dict(writer.counts),
        _pack_command=writer.pack_command(),
        warnings=tuple(writer.warnings),
        _origin=(found, schema),
        _companions=writer.companions,
        _differences=tuple(writer.differences),
    )


def _writer_class(schema: Schema) -> type[FolderWriter]:
    kinds = {DETECTION: CocoWriter, SEGMENTATION: MaskFolderWriter}
    return kinds.get(schema.task or "", ClassFolderWriter)


def _with_wanted_features(schema: Schema) -> Schema:
    """Drop the features that `pack` would derive again, and add the image id that COCO needs."""
    derived = (CLASS_TEXT_KEY, COLOUR_SPACE_KEY) if schema.stored.preset == "imagenet" else ()
    features = {key: kind for key, kind in schema.stored.features.items() if key not in derived}
    if schema.task == DETECTION:
        features[SOURCE_ID_KEY] = "bytes"
    return schema._replace(stored=schema.stored._replace(features=features))


def _write_all(
    schema: Schema,
    options: UnpackOptions,
    writer: FolderWriter,
    dataset: DatasetFiles,
    context: TaskContext,
) -> None:
    table = ClassTable(dataset.classes)
    for file in dataset.files:
        reader = FileReader(
            file, options.byte_limit, is_hashed=file.listed is not None, advance=context.advance
        )
        convert = partial(image_files, file, schema, table, options.max_pixels)
        for images in map_blocks(convert, reader.sound_blocks(), context.map, reader):
            writer.add_all(file.split, images)
            images.clear()  # Or a large one would stay alive beside the next.
    if not writer.counts:
        raise DataError(f"{dataset.name} has no records")
    writer.finish()

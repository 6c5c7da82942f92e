"""Decides which files without a manifest are shards, and of which split."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from recordsmith import storage
from recordsmith.dataset import naming, sidecars
from recordsmith.dataset.files import DatasetFiles, Gap, RecordFile
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.reading import FileReader
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe, has_picture_extension
from recordsmith.options import PathLike
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.labels import Label
from recordsmith.schema.records import labels_in
from recordsmith.schema.schema import BoxesField
from recordsmith.schema.stored import OBJECT_LABEL_KEY
from recordsmith.tfrecord.compression import Inflater, guess_compression
from recordsmith.tfrecord.framing import HEADER_BYTES, declared_length

_SNIFF_BYTES = 4096
_SHARD_EXTENSION = r"tfrec|\.(records?|tfr)($|[.-])"
_OTHER_CONTAINERS = {
    ".arrow": "an Arrow file, as Hugging Face's save_to_disk writes them",
    ".parquet": "a Parquet file",
    ".tar": "a tar file",
}


def record_files(folder: Folder, names: Sequence[str]) -> list[str]:
    """Return the files that begin like shards, or are named like them and may be damaged."""
    candidates = list(filter(_could_be_shard, names))
    named = set(filter(_is_named_like_shard, candidates))
    others = [name for name in candidates if name not in named and folder.files[name]]
    paths = [folder.path_of(name) for name in others]
    heads = storage.store_for(folder.path).read_many(paths, _SNIFF_BYTES)
    found = [name for name, head in zip(others, heads, strict=True) if _is_head_of_shard(head)]
    # A shard whose first bytes are damaged is still found if it is named like a sound one.
    families = set(map(naming.family_of, found))
    return sorted({*named, *(name for name in candidates if naming.family_of(name) in families)})


def is_other_container(folder: Folder, name: str) -> bool:
    """Return whether a file is of another format whose files are numbered just like shards."""
    return name.endswith(tuple(_OTHER_CONTAINERS)) and not begins_like_shard(folder.path_of(name))


def no_records(path: str) -> DataError:
    extension = os.path.splitext(path)[1]
    advice = "Give it to `recordsmith pack`, which makes records of it."
    if extension == ".arrow":
        advice = 'Pack its folder from Python: recordsmith.pack(load_from_disk(FOLDER), "out/")'
    return DataError(f"{path} is {_OTHER_CONTAINERS[extension]}, not TFRecords", advice=advice)


def refuse_to_replace(option: str, path: PathLike) -> None:
    """Refuse a report's path that is part of a dataset, as in `verify --html data/*`."""
    location = storage.locate(path)
    entry = storage.info(location)
    if entry and entry.kind == "folder":
        raise UsageError(f"{option} takes a file's name, and {location} is a folder")
    if not entry or not entry.size:
        return
    is_named = _could_be_shard(entry.name) and _is_named_like_shard(entry.name)
    if is_named or entry.name.endswith(naming.MANIFEST_SUFFIX) or begins_like_shard(location):
        raise UsageError(
            f"{option} would replace {location}, which is part of a dataset",
            advice=f"Put the report's name after {option}.",
        )


def is_part_of_dataset(path: str) -> bool:
    """Return whether a file is plainly a shard or a manifest. A numbered name is not enough."""
    name = storage.split(path)[1].partition("?")[0].lower()
    if name.endswith(naming.MANIFEST_SUFFIX) or begins_like_shard(path):
        return True
    is_named = _could_be_shard(name) and re.search(_SHARD_EXTENSION, name)
    return bool(is_named) and not describe(storage.read(path, 0, HEAD_BYTES))


def begins_like_shard(path: str) -> bool:
    return _is_head_of_shard(storage.read(path, 0, _SNIFF_BYTES))


def _could_be_shard(name: str) -> bool:
    return not (name.startswith(".") or naming.is_sidecar(name) or has_picture_extension(name))


def _is_named_like_shard(name: str) -> bool:
    return bool(re.search(_SHARD_EXTENSION, name.lower())) or naming.is_numbered(name)


def _is_head_of_shard(head: bytes) -> bool:
    compression = guess_compression(head)
    if compression != "none":
        head = Inflater(io.BytesIO(head).read, compression).read(HEADER_BYTES)
    return declared_length(head) is not None


def dataset(name: str, found: Sequence[tuple[Folder, str]], *, check_series: bool) -> DatasetFiles:
    homes = [folder.path for folder in dict.fromkeys(folder for folder, _ in found)]
    splits = _splits_of(found)
    files = []
    for (folder, file), split in zip(found, splits, strict=True):
        size = folder.files[file]
        split = split or _unnamed_split(splits, size)
        files.append(RecordFile(folder.path_of(file), split, size, None, _index(folder, file)))
    if len(homes) > 1:  # Split folders keep their label file above them.
        homes = [homes[0], storage.split(homes[0].rstrip("/"))[0]]
    gaps = tuple(_numbering_gaps(found)) if check_series else ()
    declared = sidecars.declared_tensors(homes)
    without_classes = DatasetFiles(name, tuple(files), {}, gaps=gaps, declared=declared)
    paths = sidecars.label_maps(found, homes)
    if paths and (schema := find_schema(without_classes, ReadOptions())).is_annotated:
        is_text = isinstance(schema.target, BoxesField) and schema.target.is_text
        read_labels = partial(_labels_of, without_classes) if is_text else set
        classes = sidecars.mapped_classes(paths, read_labels)
        return replace(without_classes, classes=classes, label_maps=tuple(paths))
    classes = sidecars.class_names(homes, partial(_labels_of, without_classes))
    first_name = classes.get(0, "background").lower().strip("_")
    if first_name != "background" and _counts_from_1(without_classes):
        classes = {label + 1: name for label, name in classes.items()}
    return replace(without_classes, classes=classes)


def _counts_from_1(dataset: DatasetFiles) -> bool:
    """Return whether the records hold boxes whose labels count from 1."""
    blocks = (b for file in dataset.files for b in FileReader(file, block_bytes=1 << 16).blocks())
    first = next(blocks, None)  # Other records are not worth a sample.
    if first is None or OBJECT_LABEL_KEY.encode() not in first.payload(0):
        return False
    target = find_schema(dataset, ReadOptions()).target
    return isinstance(target, BoxesField) and not target.is_text and 0 not in _labels_of(dataset)


def _labels_of(dataset: DatasetFiles) -> set[Label]:
    blocks = (block for file in dataset.files for block in FileReader(file).blocks())
    return labels_in(blocks, find_schema(dataset, ReadOptions()))


def _unnamed_split(splits: Sequence[str | None], size: int) -> str:
    if not size:  # An empty file must not invent a split.
        return next(filter(None, splits), naming.TRAIN)
    return "other" if naming.TRAIN in splits else naming.TRAIN


def _splits_of(found: Sequence[tuple[Folder, str]]) -> list[str | None]:
    words = naming.split_words([name for _, name in found])
    by_folder = naming.split_words([folder.name for folder, _ in found])
    if len(set(by_folder)) > 1:  # One folder called 'test' says nothing of the files in it.
        words = [outer or own for outer, own in zip(by_folder, words, strict=True)]
    return naming.splits_of_files(words)


def _index(folder: Folder, name: str) -> str | None:
    return folder.path_of(f"{name}.idx") if f"{name}.idx" in folder.files else None


def _numbering_gaps(found: Sequence[tuple[Folder, str]]) -> Iterator[Gap]:
    by_folder: dict[Folder, list[str]] = defaultdict(list)
    for folder, name in found:
        by_folder[folder].append(name)
    for folder, names in by_folder.items():
        yield from folder.numbering_gaps(names)

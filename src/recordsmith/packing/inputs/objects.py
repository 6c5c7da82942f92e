"""Takes Python objects as sources. Other libraries are known by name, and never imported."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import UsageError, callers_errors
from recordsmith.options import PACKED_DTYPES
from recordsmith.sources.formats.samples.collecting import TARGET_KEYS, Samples
from recordsmith.sources.formats.samples.pictures import kind_of
from recordsmith.sources.formats.samples.targets import cell_of
from recordsmith.sources.tables.columns import column_place


def samples_of(given: Any) -> Samples:
    if _is_a(given, "pandas", "DataFrame"):
        return _of_frame(given)
    if _is_a(given, "datasets", "Dataset") or _is_a(given, "datasets", "IterableDataset"):
        return _of_hugging_face(given)
    if _is_a(given, "recordsmith", "Dataset"):
        return _of_our_dataset(given)
    is_indexed = hasattr(given, "__len__") and hasattr(given, "__getitem__")
    if isinstance(given, bytes | Mapping) or not (is_indexed or isinstance(given, Iterable)):
        raise UsageError(
            "source takes a path, a list of paths, an iterable of samples, or a dict of these by "
            f"split; this one is {kind_of(given)}",
            advice="Call the function, and give what it returns." if callable(given) else "",
        )
    with callers_errors():
        count = len(given) if is_indexed else None
        values = given if isinstance(given, Iterable) else (given[n] for n in range(len(given)))
    return Samples(values, count, classes=_classes_of(given))


def _is_a(given: object, package: str, name: str) -> bool:
    kinds = type(given).__mro__
    return any((k.__module__.partition(".")[0], k.__name__) == (package, name) for k in kinds)


def _classes_of(given: Any) -> dict[int, str]:
    """Return the classes that a PyTorch dataset lists, also through the wrappers around it."""
    if _is_a(given, "torch", "Subset") or _is_a(given, "torch", "DataLoader"):
        return _classes_of(given.dataset)
    if _is_a(given, "torch", "ConcatDataset"):
        first, *others = [*filter(None, map(_classes_of, given.datasets))] or [{}]
        if any(other != first for other in others):
            raise UsageError(
                "the parts of the ConcatDataset list different classes, so their numbers disagree",
                advice="Give the names, as in ((x, part.classes[y]) for part in source.datasets "
                "for x, y in part).",
            )
        return first
    names = getattr(given, "classes", None)
    is_list = isinstance(names, list | tuple | np.ndarray)
    return dict(enumerate(map(str, names))) if is_list else {}  # type: ignore[arg-type]


def _of_frame(frame: Any) -> Samples:
    """Return a DataFrame's samples.

    Without pictures, boxes, masks or lists of targets it is read as a CSV file is.
    """
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    columns = [*map(str, frame.columns)]
    firsts = {str(name): next(iter(cells.dropna()), None) for name, cells in frame.items()}
    pictures = [name for name, cell in firsts.items() if _is_picture(cell)]
    has_lists = any(isinstance(cell_of(firsts.get(key)), list) for key in TARGET_KEYS)
    if frame.empty:
        return Samples(())
    if not (pictures or has_lists or {"boxes", "mask"} & {*columns}):
        return Samples((), write_table=partial(_write_csv, frame))
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    values = (dict(zip(columns, row, strict=True)) for row in rows)
    return Samples(values, len(frame), image_key=_image_key(columns, pictures))


def _write_csv(frame: Any, path: str) -> None:
    """Write arrays and sets as lists. NumPy's own text has no commas, and leaves numbers out."""
    has_header = not _is_a(frame.columns, "pandas", "RangeIndex")
    frame = frame.apply(
        lambda cells: cells.map(cell_of, na_action="ignore") if cells.dtype == object else cells
    )
    frame.to_csv(path, index=False, header=has_header)


def _is_picture(cell: object) -> bool:
    is_file = isinstance(cell, bytes) or (isinstance(cell, dict) and "bytes" in cell)
    return is_file or hasattr(cell, "getbands") or getattr(cell, "ndim", 0) >= 2


def _image_key(columns: list[str], pictures: list[str]) -> str:
    """Take the only column of pictures, or else one with a usual name for paths."""
    if "image" in columns:
        return "image"
    others = [name for name in pictures if name != "mask"]
    if len(others) == 1:
        return others[0]
    place = column_place(others or columns, "path")
    return "image" if place is None else (others or columns)[place]


def _of_hugging_face(dataset: Any) -> Samples:
    features = dataset.features or {}
    pictures = [name for name, feature in features.items() if _is_a(feature, "datasets", "Image")]
    count = len(dataset) if hasattr(dataset, "__len__") else None
    # The function of `with_transform` expects decoded images.
    if getattr(dataset, "format", {}).get("type") != "custom":
        dataset = dataset.with_format(None)
        for name in pictures:
            undecoded = copy.copy(features[name])
            undecoded.decode = False
            dataset = dataset.cast_column(name, undecoded)
    inner = {name: getattr(feature, "feature", feature) for name, feature in features.items()}
    return Samples(
        dataset,
        count,
        split=usual_split(str(dataset.split)) or TRAIN,
        image_key=_image_key([*features], pictures),
        column_classes={
            name: dict(enumerate(feature.names))
            for name, feature in inner.items()
            if _is_a(feature, "datasets", "ClassLabel")
        },
    )


def _of_our_dataset(dataset: Any) -> Samples:
    """Return the samples of our `Dataset`, with its classes, task and type of pixels."""
    from recordsmith.loading.dataset import stored_as
    from recordsmith.schema.schema import LabelListField, NumbersField

    info, is_as_stored = stored_as(dataset)
    samples = Samples(dataset, len(dataset), classes=info.classes, ignores_white=True)
    if is_as_stored and info.dtype != "uint8":
        dtype = info.dtype if info.dtype in PACKED_DTYPES else "float32"
        samples = replace(samples, options={"dtype": dtype})
    if isinstance(info.schema.target, NumbersField):
        return replace(samples, classes={}, target_names=tuple(info.schema.target.names))
    if isinstance(info.schema.target, LabelListField):
        return replace(samples, values=_with_label_lists(dataset))
    return samples


def _with_label_lists(dataset: Any) -> Iterator[tuple[Any, ...]]:
    for image, flags, *features in dataset:
        labels = None if np.isnan(flags).any() else np.flatnonzero(flags).tolist()
        yield image, {"labels": labels}, *features

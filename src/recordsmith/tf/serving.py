"""Implements `recordsmith.tf.load_image`."""

import os
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import DatasetFiles
from recordsmith.errors import DataError, UsageError, machine_errors
from recordsmith.images.pipeline import EncodedImage, store_files, store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, BadImage, DecodedImage
from recordsmith.loading.split_info import read_split_info
from recordsmith.options import PACKED_DTYPES, Datasets, PathLike
from recordsmith.options.keywords import with_keywords
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.stored import ENCODED_FORMATS
from recordsmith.storage import Entry
from recordsmith.text import dimensions
from recordsmith.tf.steps import StepOptions, Steps
from recordsmith.tf.tensors import Tensor, decode_file

File = PathLike | bytes
_FILE_TYPES = (str, bytes, bytearray, os.PathLike)
_DATASETS_REMEMBERED = 32


class _CachedSettings(NamedTuple):
    settings: ImageSettings
    watched_path: str
    """This file changes whenever the dataset does."""
    entry: Entry | None


_known: dict[str, _CachedSettings] = {}


@with_keywords(StepOptions)
def load_image(
    image: File | Array | Sequence[File], dataset: Datasets, options: StepOptions
) -> Tensor:
    """Return a batch with `image`, after all that `pack` and `load` did to the dataset's images.

    `image` is a path, a file's bytes or an H×W×C array. A list of files is a batch of them all, or
    for stacked channels one image. Of the dataset, only the manifest is needed.
    """
    with machine_errors():
        settings = _settings_of(dataset, options)
        steps = Steps(options, settings.channels, settings.dtype)
        is_batch = _is_file_list(image) and not settings.stack_channels
        images = [*image] if is_batch else [image]  # type: ignore[misc]
        if not images:
            raise UsageError("image is an empty list; give at least one file")
        names = [_name(one, place if is_batch else None) for place, one in enumerate(images)]
        pixels = [
            steps.fitted(_decoded(_store(one, name, settings), settings))
            for one, name in zip(images, names, strict=True)
        ]
    for name, one in zip(names, pixels, strict=True):
        if one.shape != pixels[0].shape:
            raise UsageError(
                f"{names[0]} is {dimensions(pixels[0].shape)} and {name} {dimensions(one.shape)}, "
                "which cannot be batched",
                advice="Give size, such as size=(224, 224), or load each by itself.",
            )
    return steps.finished(tf.stack(pixels))


def _is_file_list(image: Any) -> bool:
    return isinstance(image, list | tuple) and all(isinstance(one, _FILE_TYPES) for one in image)


def _name(image: Any, place: int | None) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    return "the image" if place is None else f"image {place} of the list"


def _decoded(stored: EncodedImage, settings: ImageSettings) -> Tensor:
    # All of this runs eagerly: with nothing traced, no new shape can cause a retrace.
    if stored.format in ENCODED_FORMATS:
        return decode_file(tf.constant(stored.data), settings.channels, settings.dtype)
    return tf.constant(np.frombuffer(stored.data, stored.format).reshape(stored.shape))


def _settings_of(dataset: Datasets, options: ReadOptions) -> ImageSettings:
    """Return a dataset's image settings. They are cached, since they may take a full read."""
    reading = [getattr(options, field.name) for field in fields(ReadOptions)]
    key = f"{os.getcwd()} {dataset!r} {reading!r}"
    known = _known.get(key)
    # Asking an object store on every call would cost more than all the rest.
    if known and (
        storage.is_url(known.watched_path) or storage.info(known.watched_path) == known.entry
    ):
        return known.settings
    found = discover_one(dataset)
    settings = (found.manifest and found.manifest.settings) or _foreign_settings(found, options)
    if len(_known) >= _DATASETS_REMEMBERED:
        _known.clear()
    watched_path = found.manifest_path or found.files[0].path
    _known[key] = _CachedSettings(settings, watched_path, storage.info(watched_path))
    return settings


def _foreign_settings(dataset: DatasetFiles, options: ReadOptions) -> ImageSettings:
    """Return settings for another writer's records, which show only their channels and type."""
    info = read_split_info(dataset, dataset.splits[:1] or [None], options)
    return ImageSettings(
        channels=info.channels,
        dtype=info.dtype if info.dtype in PACKED_DTYPES else "float32",
        # Their files reach the loader unturned, since TensorFlow ignores the orientation.
        exif="ignore" if info.image.holds_files else "apply",
    )


def _store(image: Any, name: str, settings: ImageSettings) -> EncodedImage:
    files: Any = [image] if isinstance(image, _FILE_TYPES) else image
    try:
        if not _is_file_list(files):
            return store_picture(_as_picture(image, settings), settings)
        if len(files) != (len(settings.stack_channels) or 1):
            wanted = ", ".join(settings.stack_channels)
            raise UsageError(f"this dataset needs one file for each of: {wanted}")
        return store_files([_content(file) for file in files], settings)
    except BadImage as error:
        raise DataError(f"{name}: {error}") from error


def _content(file: File) -> bytes:
    if isinstance(file, bytes | bytearray):
        return bytes(file)
    try:
        return storage.read(storage.locate(file))
    except FileNotFoundError:
        raise UsageError(f"{os.fspath(file)} does not exist") from None


def _as_picture(image: Any, settings: ImageSettings) -> DecodedImage:
    try:
        array = np.asarray(image)
    except ValueError:
        raise UsageError(
            f"image is a path, a file's bytes or an array; not {image!r:.60}"
        ) from None
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.dtype.kind == "f" and settings.dtype == "float32":
        pixels = pixels.astype(np.float32)
    channels = [settings.channels] if settings.stack_channels else range(1, 5)
    is_known_type = pixels.dtype.name in ("uint8", "uint16", settings.dtype)
    if pixels.ndim != 3 or pixels.shape[2] not in channels or not pixels.size or not is_known_type:
        raise UsageError(
            f"an image array is H×W or H×W×C, of uint8 or the dataset's {settings.dtype}; "
            f"not {array.shape} {array.dtype}"
        )
    return DecodedImage(pixels)

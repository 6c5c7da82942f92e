"""Where a dataset's records keep their image and label, and in what form."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from recordsmith.dataset import fits
from recordsmith.dataset.record import IMAGE_KEY
from recordsmith.dataset.shelf import Shelf, scanning
from recordsmith.errors import UsageError
from recordsmith.images.identify import picture_format
from recordsmith.options import MAX_BYTES, STORED_DTYPES, Shape, check_choice, parse_shape
from recordsmith.text import listed
from recordsmith.tfrecord.example import Example, Feature, parse
from recordsmith.tfrecord.scanner import Block

Storage = Literal["encoded", "raw", "base64", "float-list", "int-list"]

# In order of preference, and with "/" and "-" read as "_".
_KEYS = {
    "image": "image_raw img_raw image_encoded image img image_bytes img_bytes image_data img_data "
    "raw_image image_floats images encoded_image encoded jpeg jpg png pixels",
    "label": "label image_class_label image_label image_class class_label class_id label_id class "
    "labels target category y",
    "height": "height image_height img_height rows h",
    "width": "width image_width img_width cols columns w",
    "channels": "channels depth image_channels image_depth img_channels img_depth num_channels "
    "channel c",
    "shape": "shape image_shape img_shape",
    "source": "source image_filename filename file_name image_name path image_path image_id id",
    "name": "image_class_text class_name label_name label_text",
}
_SAMPLE_FILES = 8
_SAMPLE_RECORDS = 200
_SAMPLE_BYTES = 16 << 20
_LEAST_VALUES = 16
"""A shorter list or string is not taken for pixels."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user can say of records that do not describe themselves."""

    image_key: str | None = None
    label_key: str | None = None
    shape: Shape | str | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        check_choice("--dtype", self.dtype or "uint8", STORED_DTYPES)
        if self.shape is not None:
            parse_shape("--shape", self.shape)


@dataclass(frozen=True, kw_only=True)
class Schema:
    payload: Literal["Example", "SequenceExample", "other"] = "Example"
    image_key: str | None = None
    storage: Storage | None = None
    dtype: str | None = None
    """Of raw values; None where it is neither stored, given nor certain."""
    shape: Shape | None = None
    """As the user gave it."""
    height_key: str | None = None
    width_key: str | None = None
    channels_key: str | None = None
    shape_key: str | None = None
    channels: int | None = None
    """Where they follow from the height, the width and the length."""
    pixels_key: str | None = None
    label_key: str | None = None
    label_kind: str = "int64"
    source_key: str | None = None
    name_key: str | None = None
    is_ours: bool = False

    @property
    def label_is_text(self) -> bool:
        return self.label_kind == "bytes"

    @property
    def knows_pixels(self) -> bool:
        """Whether images can be decoded, and not only guessed at."""
        has_sides = self.shape_key or (self.height_key and (self.channels_key or self.channels))
        return self.storage == "encoded" or bool(self.dtype and (self.shape or has_sides))


def find_schema(shelf: Shelf, options: ReadOptions, max_bytes: int = MAX_BYTES) -> Schema:
    settings = shelf.manifest and shelf.manifest.settings
    if settings and options.image_key in (None, IMAGE_KEY) and options.label_key in (None, "label"):
        return Schema(
            image_key=IMAGE_KEY,
            storage="raw" if settings.encoding == "raw" else "encoded",
            dtype=settings.dtype,
            height_key="height",
            width_key="width",
            channels_key="channels",
            pixels_key="pixels",
            label_key="label",
            source_key="source",
            is_ours=True,
        )
    sample = [parse(payload) for payload in _sample(shelf, max_bytes)]
    schema = infer_schema(sample, options)
    for key, shape, dtype in shelf.declared:
        if key == schema.image_key and schema.storage != "encoded":
            known = replace(options, shape=options.shape or shape, dtype=options.dtype or dtype)
            return infer_schema(sample, known)
    return schema


def _sample(shelf: Shelf, max_bytes: int) -> Iterator[bytes]:
    """The first records of a few files, train's first, since test may have no labels."""
    files = [file for split in shelf.splits for file in shelf.files_of(split) if file.size]
    records = size = 0
    for file in files[:_SAMPLE_FILES] + files[_SAMPLE_FILES:][-_SAMPLE_FILES:]:
        with scanning(file, max_bytes) as scanner:
            for block in (item for item in scanner if isinstance(item, Block)):
                for payload in map(block.payload, range(len(block.starts))):
                    yield payload
                    records, size = records + 1, size + len(payload)
                    if records >= _SAMPLE_RECORDS or (size >= _SAMPLE_BYTES and records >= 5):
                        return


def infer_schema(sample: Sequence[Example | None], options: ReadOptions) -> Schema:
    """What most of the sample has in common; so one odd record is the fault, not all others."""
    examples = [example for example in sample if example]
    is_telling = any(example.features or example.feature_lists for example in examples)
    if 2 * len(examples) < len(sample) or (len(examples) < len(sample) and not is_telling):
        return Schema(payload="other")
    columns = _Columns(examples)
    is_sequence = any(example.feature_lists is not None for example in examples)
    image_key = columns.given("--image-key", options.image_key) or columns.image_key(options)
    label_key = columns.given("--label-key", options.label_key) or columns.label_key()
    if not (image_key or options.label_key or re.search("label|class", label_key or "", re.I)):
        label_key = None  # In a table, 'y' or 'target' is as often a quantity.
    schema = Schema(
        payload="SequenceExample" if is_sequence else "Example",
        label_key=label_key,
        label_kind=columns.kind(label_key) if label_key else "int64",
        source_key=columns.single("source", "bytes"),
        name_key=columns.single("name", "bytes"),
    )
    return _with_image(schema, image_key, columns, options) if image_key else schema


class _Columns:
    """The sample, feature by feature."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self._features: dict[str, list[Feature]] = {}
        for example in examples:
            for key, feature in sorted(example.features.items()):
                self._features.setdefault(key, []).append(feature)

    def kind(self, key: str) -> str:
        kinds = Counter(f.kind for f in self._features.get(key, ()) if f.kind != "unset")
        return kinds.most_common(1)[0][0] if kinds else "unset"

    def values(self, key: str) -> list[Sequence[bytes]]:
        kind = self.kind(key)
        return [feature.values for feature in self._features.get(key, ()) if feature.kind == kind]

    def count(self, key: str) -> int:
        """How many values the feature usually has."""
        return Counter(map(len, self.values(key) or [()])).most_common(1)[0][0]

    def given(self, option: str, key: str | None) -> str | None:
        if key is not None and self.examples and key not in self._features:
            known = listed(self._features, 12)
            raise UsageError(f"{option} {key}: the records have no such feature, only {known}")
        return key

    def named(self, role: str) -> list[str]:
        plain = {re.sub("[/-]", "_", key.lower()): key for key in self._features}
        return [plain[name] for name in _KEYS[role].split() if name in plain]

    def single(self, role: str, kind: str = "int64") -> str | None:
        keys = (key for key in self.named(role) if self.kind(key) == kind and self.count(key) == 1)
        return next(keys, None)

    def label_key(self) -> str | None:
        key = self.single("label") or self.single("label", "bytes")
        if key and self.kind(key) == "bytes":  # A mask or a serialized array is no class name.
            names = [value for values in self.values(key) for value in values]
            return key if all(re.fullmatch(rb"[^\0-\x1f]{1,200}", name) for name in names) else None
        return key

    def image_key(self, options: ReadOptions) -> str | None:
        named = [key for key in self.named("image") if self._could_be_image(key)]
        encoded = [key for key in self._features if self.storage(key) == "encoded"]
        # With a shape in hand, pixels under any name show by their number.
        has_shape = options.shape or (self.single("height") and self.single("width"))
        long = [key for key in self._features if has_shape and self._fills_shape(key, options)]
        return next(iter(named + encoded + long), None)

    def storage(self, key: str) -> Storage:
        if self.kind(key) != "bytes":
            return "int-list" if self.kind(key) == "int64" else "float-list"
        blobs = [values[0] for values in self.values(key) if len(values) == 1 and values[0]]
        if not blobs:
            return "encoded" if key in self.named("image") else "raw"
        if 2 * sum(picture_format(blob) is not None for blob in blobs) >= len(blobs):
            return "encoded"
        is_text = all(re.fullmatch(rb"[\w+/-]{64,}=?=?", blob) for blob in blobs)
        is_varied = len(set(blobs[0][:65536])) > 40  # A flat grey image is letters too.
        return "base64" if is_text and is_varied else "raw"

    def _could_be_image(self, key: str) -> bool:
        if self.kind(key) != "bytes":
            return self.count(key) >= _LEAST_VALUES
        blobs = [blob for values in self.values(key) for blob in values]
        is_path = all(re.fullmatch(rb"[^\0-\x1f]*\.\w{3,4}", blob[:4096]) for blob in blobs)
        return self.count(key) == 1 and not is_path

    def _fills_shape(self, key: str, options: ReadOptions) -> bool:
        area = math.prod(parse_shape("--shape", options.shape)[:2]) if options.shape else None
        ratios = self.ratios(key, area)
        return bool(ratios) and all(ratio >= 1 and ratio.is_integer() for ratio in ratios)

    def ratios(self, key: str, area: int | None = None) -> list[float]:
        """The feature's length over height × width, in each record that has them all."""
        height, width, storage = self.single("height"), self.single("width"), self.storage(key)
        ratios = []
        for features in (example.features for example in self.examples if key in example.features):
            sides = [features.get(side or "", Feature("unset", ())) for side in (height, width)]
            own = math.prod(s.values[0] if s.kind == "int64" and s.values else 0 for s in sides)
            length = fits.stored_length(features[key], is_base64=storage == "base64")
            if (area or own) >= _LEAST_VALUES or ((area or own) > 0 and key in self.named("image")):
                ratios.append(length / (area or own))
        return ratios


def _with_image(schema: Schema, key: str, columns: _Columns, options: ReadOptions) -> Schema:
    storage = columns.storage(key)
    height, width = columns.single("height"), columns.single("width")
    shape_keys = [k for k in columns.named("shape") if columns.kind(k) == "int64"]
    has_pixels = columns.kind("pixels") == "int64" and columns.count("pixels") == 1
    schema = replace(
        schema,
        image_key=key,
        storage=storage,
        shape=parse_shape("--shape", options.shape) if options.shape else None,
        height_key=width and height,
        width_key=height and width,
        channels_key=columns.single("channels"),
        shape_key=next((k for k in shape_keys if columns.count(k) in (2, 3)), None),
        pixels_key="pixels" if has_pixels else None,
        dtype=options.dtype or _stored_dtype(columns, key, storage),
    )
    if storage == "encoded":
        return schema
    if schema.shape or schema.shape_key or (schema.height_key and schema.channels_key):
        return replace(schema, dtype=schema.dtype or "uint8")
    return _with_channels(schema, columns.ratios(key))


def _stored_dtype(columns: _Columns, key: str, storage: Storage) -> str | None:
    if storage == "float-list":
        return "float32"
    if storage == "int-list":
        extremes = [f(values, default=0) for values in columns.values(key) for f in (min, max)]
        return "uint8" if all(value in range(256) for value in extremes) else "int64"
    named = [v for key in ("format", "dtype") for values in columns.values(key) for v in values]
    return next((name for name in STORED_DTYPES if name.encode() in named), None)


def _with_channels(schema: Schema, ratios: Sequence[float]) -> Schema:
    """With only height and width stored, settle the channels if the length leaves no doubt."""
    if not ratios:
        return schema
    ratio = Counter(ratios).most_common(1)[0][0]
    if schema.dtype is None:
        # 4 bytes a pixel could be RGBA or one float32; 1 and 3 can only be uint8.
        return replace(schema, channels=int(ratio), dtype="uint8") if ratio in (1, 3) else schema
    is_bytes = schema.storage in ("raw", "base64")
    channels = ratio / fits.ITEM_SIZES[schema.dtype] if is_bytes else ratio
    return replace(schema, channels=max(1, round(channels)))

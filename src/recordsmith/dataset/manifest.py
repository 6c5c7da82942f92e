"""Reads and writes the manifest, which says what a dataset holds; see docs/format.md."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, get_args

from recordsmith import storage
from recordsmith.dataset.known_images import KnownImage, parse_known_image
from recordsmith.dataset.naming import is_split_name
from recordsmith.errors import DataError
from recordsmith.images.settings import ImageSettings
from recordsmith.options import COMPRESSIONS, TASKS, OpenShape, parse_size
from recordsmith.schema.stored import KEYS, StoredSchema
from recordsmith.tfrecord.example import Kind

FORMAT_VERSION = 2

EXCLUDED = "excluded"
"""An image that --exclude leaves out is listed with this reason."""

_DIGEST_DIGITS = 16
_READING: dict[str, type] = {"image_key": str, "label_key": str, "shape": list, "dtype": str}

T = TypeVar("T")


class Shard(NamedTuple):
    name: str
    records: int
    size: int
    sha256: str


class Split(NamedTuple):
    shards: tuple[Shard, ...]
    labelled: bool = True

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)


class Skipped(NamedTuple):
    source: str
    reason: str


class Legend(NamedTuple):
    """The file that --classes gave for masks."""

    name: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    classes: dict[int, str]
    splits: dict[str, Split]
    extension: str
    compression: str
    settings: ImageSettings | None
    """There are no settings if other people's records were copied as they are."""
    schema: StoredSchema = field(default_factory=StoredSchema)
    shape: OpenShape = (None, None, None)
    """A side is None where the records differ in it."""
    arrangement: dict[str, Any] = field(default_factory=dict)
    """These options decided which record went where."""
    source_format: str = ""
    source_digest: str = ""
    conversions: dict[str, int] = field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    left_out: tuple[Skipped, ...] = ()
    """These sound images were kept out."""
    bad_boxes: tuple[Skipped, ...] = ()
    """Each box that was dropped is listed by the name of its image."""
    left_out_counts: dict[str, int] = field(default_factory=dict)
    """Further images that were left out are only counted, since there may be millions."""
    sidecars: tuple[str, ...] = ()
    exclusions: tuple[KnownImage, ...] = ()
    """--like must keep these pictures out, whether or not this pack's source had them."""
    groups: dict[str, str] = field(default_factory=dict)
    """Each split has the digests of its values of --group-column, as one run of hex digits."""
    legend: Legend | None = None

    def group_splits(self) -> dict[int, str]:
        return {
            int(digits[start : start + _DIGEST_DIGITS], 16): split
            for split, digits in self.groups.items()
            for start in range(0, len(digits), _DIGEST_DIGITS)
        }

    @property
    def records(self) -> int:
        return sum(split.records for split in self.splits.values())

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    @property
    def file_names(self) -> list[str]:
        return [shard.name for shard in self.shards] + list(self.sidecars)

    @property
    def label_offset(self) -> int:
        return int(self.arrangement.get("label_offset", 0))

    @property
    def image_options(self) -> dict[str, Any]:
        """Return the keywords of `pack` that made the images what they are."""
        if self.settings is None:
            return {}
        options = {key: value for key, value in self.settings.to_json().items() if value}
        options.pop("keeps_jpeg", None)
        return options | {"schema": self.schema.preset}

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "records": self.records,
            "classes": [{"label": label, "name": name} for label, name in self.classes.items()],
            "shape": self.shape,
            "extension": self.extension,
            "compression": self.compression,
            "settings": self.settings and self.settings.to_json(),
            "schema": self.schema._asdict(),
            "arrangement": self.arrangement,
            "source": {"format": self.source_format, "digest": self.source_digest},
            "splits": {
                name: {
                    "records": split.records,
                    "labelled": split.labelled,
                    "shards": [shard._asdict() for shard in split.shards],
                }
                for name, split in self.splits.items()
            },
            "sidecars": self.sidecars,
            "conversions": self.conversions,
            "skipped": [skipped._asdict() for skipped in self.skipped],
            "left_out": [row._asdict() for row in self.left_out],
            "left_out_counts": self.left_out_counts,
            "bad_boxes": [row._asdict() for row in self.bad_boxes],
            "exclusions": [image.to_json() for image in self.exclusions],
            "groups": self.groups,
            "legend": self.legend and self.legend._asdict(),
        }

    def to_bytes(self) -> bytes:
        return json.dumps(self.to_json(), indent=1).encode() + b"\n"


def groups_by_split(group_splits: dict[int, str]) -> dict[str, str]:
    """Return the compact form of `Manifest.groups`, which every loader has to read past."""
    digests: dict[str, list[str]] = {}
    for digest, split in sorted(group_splits.items()):
        digests.setdefault(split, []).append(f"{digest:0{_DIGEST_DIGITS}x}")
    return {split: "".join(digests[split]) for split in sorted(digests)}


def load_manifest(path: str) -> Manifest:
    return parse_manifest(storage.read(path), path)


def parse_manifest(content: bytes, path: str) -> Manifest:
    try:
        document = _typed(json.loads(content), dict)
        version = _count(document["format_version"])
        if version > FORMAT_VERSION:
            raise DataError(
                f"{path} has format version {version}; this release reads up to {FORMAT_VERSION}",
                advice="Upgrade recordsmith.",
            )
        _require(version >= 1, "there is no format version 0")
        return _from_json(document)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        reason = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(
            f"{path} is damaged: {reason[:200]}",
            advice="Restore it from a copy, or pack again with --overwrite.",
        ) from error


def is_plain_name(name: str) -> bool:
    """Return whether a relative name can be a file's, and stays inside its folder."""
    is_odd = re.search("[\0\ud800-\udc7f\udd00-\udfff]", name) or os.path.splitdrive(name)[0]
    return not is_odd and all(part not in ("", ".", "..") for part in re.split(r"[/\\]", name))


def _from_json(document: dict[str, Any]) -> Manifest:
    height, width, channels = (side if side is None else _count(side) for side in document["shape"])
    manifest = Manifest(
        classes={_count(row["label"]): _typed(row["name"], str) for row in document["classes"]},
        splits={name: _split(name, row) for name, row in _typed(document["splits"], dict).items()},
        extension=_typed(document["extension"], str),
        compression=document["compression"],
        settings=None if document["settings"] is None else parse_settings(document["settings"]),
        schema=_schema(document["schema"]) if document["format_version"] > 1 else StoredSchema(),
        shape=(height, width, channels),
        arrangement=_typed(document["arrangement"], dict),
        source_format=_typed(document["source"]["format"], str),
        source_digest=_typed(document["source"]["digest"], str),
        conversions=_counts(document["conversions"]),
        skipped=_reasons(document["skipped"]),
        left_out=_reasons(document.get("left_out", [])),
        bad_boxes=_reasons(document.get("bad_boxes", [])),
        left_out_counts=_counts(document.get("left_out_counts", {})),
        sidecars=tuple(_typed(name, str) for name in _typed(document["sidecars"], list)),
        exclusions=tuple(map(_exclusion, _typed(document.get("exclusions", []), list))),
        groups=_groups(document.get("groups", {})),
        legend=_legend(document["legend"]) if document.get("legend") else None,
    )
    names = manifest.file_names
    for name in names:
        _require(is_plain_name(name), f"it names a path outside its folder: {name}")
    _require(len(set(names)) == len(names), "it names a file twice")
    _require(bool(manifest.splits), "it has no split")
    _require(len(manifest.classes) == len(document["classes"]), "two classes share a label")
    _require(manifest.compression in COMPRESSIONS, "its compression is unknown")
    _require(manifest.records == document["records"], "its record counts do not add up")
    _typed(manifest.arrangement.get("label_offset", 0), int)
    return manifest


def _exclusion(row: object) -> KnownImage:
    image = parse_known_image(row)
    _require(not image.split or is_split_name(image.split), "an exclusion has an invalid split")
    return image


def _groups(row: dict[str, Any]) -> dict[str, str]:
    for split, digits in _typed(row, dict).items():
        is_whole = re.fullmatch("[0-9a-f]*", digits) and len(digits) % _DIGEST_DIGITS == 0
        _require(bool(is_whole) and is_split_name(split), "its groups cannot be read")
    return row


def _legend(row: dict[str, Any]) -> Legend:
    name = _typed(row["name"], str)
    _require(is_plain_name(name), "its legend's name is not a plain file name")
    return Legend(name, _typed(row["text"], str))


def _counts(row: dict[str, Any]) -> dict[str, int]:
    return {key: _count(count) for key, count in _typed(row, dict).items()}


def _reasons(rows: list[dict[str, Any]]) -> tuple[Skipped, ...]:
    return tuple(Skipped(_typed(row["source"], str), _typed(row["reason"], str)) for row in rows)


def _split(name: str, row: dict[str, Any]) -> Split:
    _require(is_split_name(name), f"{name!r} is not a valid name for a split")
    split = Split(tuple(map(_shard, row["shards"])), _typed(row["labelled"], bool))
    _require(bool(split.shards), f"split {name} has no shard")
    _require(split.records == row["records"], f"the record counts of {name} do not add up")
    return split


def _shard(row: dict[str, Any]) -> Shard:
    name = _typed(row["name"], str)
    _require("/" not in name, f"it names a path outside its folder: {name}")
    return Shard(name, _count(row["records"]), _count(row["size"]), _typed(row["sha256"], str))


def parse_settings(row: dict[str, Any]) -> ImageSettings:
    red, green, blue = map(_count, row["background"])
    _require(max(red, green, blue) < 256, "its background is not a colour")
    return ImageSettings(
        channels=_count(row["channels"]),
        size=None if row["size"] is None else parse_size("size", row["size"]),
        background=(red, green, blue),
        stack_channels=tuple(_typed(name, str) for name in row["stack_channels"]),
        keeps_jpeg=_typed(row.get("keeps_jpeg", False), bool),
        **{
            key: row[key]
            for key in ("fit", "shorter_side", "filter", "exif", "dtype", "encoding", "quality")
        },
    )


def _schema(row: dict[str, Any]) -> StoredSchema:
    schema = StoredSchema(
        task=row["task"],
        preset=_typed(row["preset"], str),
        target_names=tuple(_typed(name, str) for name in _typed(row["target_names"], list)),
        features=_typed(row["features"], dict),
        reading=_typed(row["reading"], dict),
        scalars=tuple(_typed(key, str) for key in _typed(row.get("scalars", []), list)),
    )
    _require(schema.task in TASKS, f"its task {schema.task!r:.40} is unknown")
    _require(schema.preset in KEYS, f"its keys {schema.preset!r:.40} are unknown")
    _require(set(schema.features.values()) <= set(get_args(Kind)), "a feature's kind is unknown")
    _require(set(schema.reading) <= set(_READING), "it has an unknown reading option")
    for key, value in schema.reading.items():
        _typed(value, _READING[key])
    return schema


def _typed(value: Any, kind: type[T]) -> T:
    if type(value) is not kind:
        raise TypeError(f"{value!r:.40} is not of the type {kind.__name__}")
    return value


def _count(value: Any) -> int:
    _require(0 <= _typed(value, int) < 2**63, f"{value} is out of range")
    return int(value)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)

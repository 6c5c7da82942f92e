"""Works out from a sample of other people's records which feature could play which role."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from recordsmith.errors import UsageError
from recordsmith.images.identify import HEAD_BYTES, describe, picture_format
from recordsmith.options import Shape
from recordsmith.schema.array_formats import is_pickle, npy_header, tensor_header
from recordsmith.schema.labels import hot_place
from recordsmith.schema.schema import Storage
from recordsmith.text import listed
from recordsmith.tfrecord.columns import Columns, Row
from recordsmith.tfrecord.example import Kind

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
    "format": "image_format format",
    "source": "source image_filename filename file_name image_name path image_path image_id id",
    "name": "image_class_text class_name label_name label_text",
}
_MARKUP_OR_JSON = rb'\s*(<[?A-Za-z]|\{\s*")[ -~\s]{8,}\Z'
_OF_A_PART = (
    r"(\w+_)?(b?box|object|thumb(nail)?|crop|face|roi|rect|region|mask|annotation|instance|detection)"
    r"(e?s)?(_\w+)?/"
)
"""A height or label under such a prefix belongs to something in or beside the image."""
_WRAPPINGS: dict[Storage, Callable[[bytes], object]] = {
    "tensor": tensor_header,
    "npy": npy_header,
    "other-npy": lambda blob: blob.startswith(b"\x93NUMPY"),
    "pickle": is_pickle,
}
_BYTES_A_PIXEL = {channels * size for channels in (1, 2, 3, 4) for size in (1, 2, 4, 8)}
_LEAST_VALUES = 16
"""A shorter list or string is not taken for pixels."""


class FeatureSample:
    def __init__(self, groups: Sequence[Columns]) -> None:
        self._groups = groups
        self.records = sum(len(group.indexes) for group in groups)
        self._rows: dict[str, dict[Kind, list[Row]]] = {}
        for group in groups:
            for key, kind in sorted(group.kinds.items()):
                self._rows.setdefault(key, {}).setdefault(kind, []).extend(group.rows(key, kind))

    def has(self, key: str) -> bool:
        return key in self._rows

    def kind(self, key: str) -> Kind:
        rows = self._rows.get(key, {})
        kinds: list[Kind] = [kind for kind in rows if kind != "unset"]
        return max(kinds, key=lambda kind: len(rows[kind]), default="unset")

    def values(self, key: str) -> list[Row]:
        return self._rows.get(key, {}).get(self.kind(key), [])

    def count(self, key: str) -> int:
        """Return how many values the feature usually has."""
        return Counter(map(len, self.values(key) or [()])).most_common(1)[0][0]

    def given(self, option: str, key: str | None) -> str | None:
        """Return the key that an option names, and refuse it if the records lack it."""
        if key is not None and self.records and key not in self._rows:
            known = listed(self._rows, 12)
            raise UsageError(f"{option} {key}: the records have no such feature, only {known}")
        return key

    def named(self, role: str) -> list[str]:
        """Return the keys that are usual names for a role, likeliest first."""
        plain = {
            key.lower().partition("/")[2]: key  # As in 'train/image', if all the splits agree.
            for key, rows in self._rows.items()
            if key.count("/") == 1
            and _is_nearly_all(sum(map(len, rows.values())), self.records)
            and (role == "image" or not self._is_of_a_part(key))
        }
        # Of two spellings, that of one odd record must not win.
        by_use = sorted(self._rows, key=lambda key: len(self.values(key)))
        plain |= {re.sub("[/-]", "_", key.lower()): key for key in by_use}
        return list(dict.fromkeys(plain[name] for name in _KEYS[role].split() if name in plain))

    def _is_of_a_part(self, key: str) -> bool:
        """Return whether a key describes a part of the image: not 'crop/label' by 'crop/image'."""
        match = re.match(_OF_A_PART, key, re.IGNORECASE)
        return bool(match and not any(k.startswith(match[0]) for k in self.named("image")[:1]))

    def unread_label(self) -> str | None:
        """Return a key that is named like a label, for when no feature holds one class an image."""
        of_parts = (key for key in self._rows if re.fullmatch(r"\w+/(label|class)", key))
        return next(iter([*self.named("label"), *of_parts]), None)

    def single(self, role: str, kind: str = "int64") -> str | None:
        """Return the likeliest key for a role that usually has one value of this kind."""
        keys = (key for key in self.named(role) if self.kind(key) == kind and self.count(key) == 1)
        return next(keys, None)

    def could_describe(self, key: str, image_key: str) -> bool:
        """Return whether a side can be the image's. Under another prefix it must fit the length."""
        prefix = key.lower().rpartition("/")[0]
        if prefix in ("", "image", "img", image_key.lower().rpartition("/")[0], image_key.lower()):
            return True
        storage = self.storage(image_key)
        ratios = self.ratios(image_key, is_base64=storage == "base64")
        fitting = sum(ratio in _BYTES_A_PIXEL for ratio in ratios)
        return storage != "encoded" and (not ratios or 2 * fitting > len(ratios))

    def label_key(self) -> str | None:
        return next(filter(self._holds_classes, self.named("label")), None)

    def one_hot_depth(self, key: str) -> int | None:
        depth = self.count(key)
        rows = self.values(key) if self.kind(key) != "bytes" and depth > 1 else []
        hot = sum(len(row) == depth and hot_place(row) is not None for row in rows)
        return depth if _is_nearly_all(hot, len(rows)) else None

    def _holds_classes(self, key: str) -> bool:
        rows = [row for row in self.values(key) if row]
        if not _is_nearly_all(sum(len(row) == 1 for row in rows), len(rows)):
            return self.one_hot_depth(key) is not None
        if self.kind(key) == "bytes":  # A mask or a serialized array is not a class name.
            return all(re.fullmatch(rb"[^\0-\x1f]{1,200}", row[0]) for row in rows)
        return all(float(row[0]).is_integer() for row in rows)

    def image_key(self, shape: Shape | None) -> str | None:
        named = [key for key in self.named("image") if self._could_be_image(key)]
        encoded = [key for key in self._rows if self.storage(key) == "encoded"]
        encoded.sort(key=lambda key: bool(re.search("mask|annot|seg|label|depth", key.lower())))
        # With a shape in hand, pixels under any name are found by their number.
        has_shape = shape or (self.single("height") and self.single("width"))
        long = [key for key in self._rows if has_shape and self._fills_shape(key, shape)]
        return next(iter(named + encoded + long), None)

    def blobs(self, key: str) -> list[bytes]:
        values = self.values(key) if self.kind(key) == "bytes" else ()
        return [one[0] for one in values if len(one) == 1 and one[0]]

    def storage(self, key: str) -> Storage:
        if self.kind(key) != "bytes":
            return "int-list" if self.kind(key) == "int64" else "float-list"
        blobs = self.blobs(key)
        if not blobs:
            return "encoded" if key in self.named("image") else "raw"
        pictures = sum(picture_format(blob) is not None for blob in blobs)
        if 2 * pictures >= len(blobs):
            return "encoded"
        for storage, is_one in _WRAPPINGS.items():
            if 2 * sum(bool(is_one(blob)) for blob in blobs) >= len(blobs):
                return storage
        is_text = all(re.fullmatch(rb"[\w+/-]{64,}=?=?", blob) for blob in blobs)
        if is_text and len(set(blobs[0][:65536])) > 40:  # A flat grey image is letters too.
            return "base64"
        are_files = key in self.named("image") and self._meant_as_files(key, pictures)
        return "encoded" if are_files else "raw"

    def _meant_as_files(self, key: str, pictures: int) -> bool:
        """Return whether a feature is meant to hold files, even if most are error pages."""
        blobs, ratios = self.blobs(key), self.ratios(key)
        if ratios and 2 * sum(ratio.is_integer() for ratio in ratios) >= len(ratios):
            return False
        formats = b" ".join(blob for name in self.named("format") for blob in self.blobs(name))
        is_claimed = re.search("encoded|jpe?g|png", key + formats.decode(errors="ignore"), re.I)
        head = blobs[0][:HEAD_BYTES]
        # One pixel in 256 is the byte '<', so the first letter alone proves nothing.
        is_page = describe(head) == "an HTML page" or re.match(_MARKUP_OR_JSON, head)
        return bool(is_page or (len(set(map(len, blobs))) > 1 and (pictures or is_claimed)))

    def _could_be_image(self, key: str) -> bool:
        if self.kind(key) != "bytes":
            return self.count(key) >= _LEAST_VALUES
        blobs = [blob for values in self.values(key) for blob in values]
        is_path = all(re.fullmatch(rb"[^\0-\x1f]*\.\w{3,4}", blob[:4096]) for blob in blobs)
        return self.count(key) == 1 and not is_path

    def _fills_shape(self, key: str, shape: Shape | None) -> bool:
        area = shape[0] * shape[1] if shape else None
        ratios = self.ratios(key, area, is_base64=self.storage(key) == "base64")
        return bool(ratios) and all(ratio >= 1 and ratio.is_integer() for ratio in ratios)

    def ratios(self, key: str, area: int | None = None, *, is_base64: bool = False) -> list[float]:
        """Return the feature's length over height × width, for each record that has all three."""
        side_keys = self.single("height"), self.single("width")
        least = 1 if key in self.named("image") else _LEAST_VALUES
        ratios = []
        for group in (group for group in self._groups if key in group.features):
            kind = group.kinds[key]
            rows = group.rows(key, kind)
            for row, *sides in zip(rows, *(group.rows(k, "int64") for k in side_keys), strict=True):
                pixels = area or math.prod(side[0] if side else 0 for side in sides)
                if pixels >= least:
                    ratios.append(_stored_length(kind, row, is_base64=is_base64) / pixels)
        return ratios


def _stored_length(kind: Kind, row: Row, *, is_base64: bool) -> int:
    """Return the length in bytes of a bytes feature, or in values of a list."""
    if kind != "bytes" or len(row) != 1:
        return len(row)
    return len(row[0].rstrip(b"=")) * 3 // 4 if is_base64 else len(row[0])


def _is_nearly_all(count: int, total: int) -> bool:
    """Return whether `count` is all but a few, which are then faults to report."""
    return 2 * count > total and total - count <= max(1, total // 20)

"""A sample of other people's records, feature by feature: what could be what."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from recordsmith.errors import UsageError
from recordsmith.images.identify import HEAD_BYTES, describe, picture_format
from recordsmith.options import parse_shape
from recordsmith.schema import guess_shape
from recordsmith.schema.schema import ReadOptions, Storage, hot_place
from recordsmith.text import listed
from recordsmith.tfrecord.example import Example, Feature
from recordsmith.tfrecord.tensor import parse_tensor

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
_LEAST_VALUES = 16
"""A shorter list or string is not taken for pixels."""


class FeatureSample:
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
        plain = {
            key.lower().partition("/")[2]: key  # As in 'train/image', if all the splits agree.
            for key, features in self._features.items()
            if key.count("/") == 1 and _is_nearly_all(len(features), len(self.examples))
        }
        plain |= {re.sub("[/-]", "_", key.lower()): key for key in self._features}
        return list(dict.fromkeys(plain[name] for name in _KEYS[role].split() if name in plain))

    def single(self, role: str, kind: str = "int64") -> str | None:
        keys = (key for key in self.named(role) if self.kind(key) == kind and self.count(key) == 1)
        return next(keys, None)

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
        if self.kind(key) == "bytes":  # A mask or a serialized array is no class name.
            return all(re.fullmatch(rb"[^\0-\x1f]{1,200}", row[0]) for row in rows)
        return all(float(row[0]).is_integer() for row in rows)

    def image_key(self, options: ReadOptions) -> str | None:
        named = [key for key in self.named("image") if self._could_be_image(key)]
        encoded = [key for key in self._features if self.storage(key) == "encoded"]
        encoded.sort(key=lambda key: bool(re.search("mask|annot|seg|label|depth", key.lower())))
        # With a shape in hand, pixels under any name show by their number.
        has_shape = options.shape or (self.single("height") and self.single("width"))
        long = [key for key in self._features if has_shape and self._fills_shape(key, options)]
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
        if 2 * sum(parse_tensor(blob) is not None for blob in blobs) >= len(blobs):
            return "tensor"
        is_text = all(re.fullmatch(rb"[\w+/-]{64,}=?=?", blob) for blob in blobs)
        if is_text and len(set(blobs[0][:65536])) > 40:  # A flat grey image is letters too.
            return "base64"
        return (
            "encoded"
            if key in self.named("image") and self._meant_as_files(key, pictures)
            else "raw"
        )

    def _meant_as_files(self, key: str, pictures: int) -> bool:
        """Where most downloads failed, the records hold error pages, which are no raw pixels."""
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

    def _fills_shape(self, key: str, options: ReadOptions) -> bool:
        area = math.prod(parse_shape("--shape", options.shape)[:2]) if options.shape else None
        ratios = self.ratios(key, area, is_base64=self.storage(key) == "base64")
        return bool(ratios) and all(ratio >= 1 and ratio.is_integer() for ratio in ratios)

    def ratios(self, key: str, area: int | None = None, *, is_base64: bool = False) -> list[float]:
        """The feature's length over height × width, in each record that has them all."""
        height, width = self.single("height"), self.single("width")
        least = 1 if key in self.named("image") else _LEAST_VALUES
        ratios = []
        for features in (example.features for example in self.examples if key in example.features):
            sides = [features.get(side or "", Feature("unset", ())) for side in (height, width)]
            own = math.prod(s.values[0] if s.kind == "int64" and s.values else 0 for s in sides)
            length = guess_shape.stored_length(features[key], is_base64=is_base64)
            if (area or own) >= least:
                ratios.append(length / (area or own))
        return ratios


def _is_nearly_all(count: int, total: int) -> bool:
    """A few odd records are faults to report, and do not change what the feature is."""
    return 2 * count > total and total - count <= max(1, total // 20)

"""Reads a few records' pictures for a notebook, although their files may have changed or gone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, Place, is_compressed, place_in
from recordsmith.dataset.samples import Sample, samples_at
from recordsmith.errors import RecordsmithError, machine_errors
from recordsmith.options.shared import DecodingOptions
from recordsmith.reports.drawing import overlay_of
from recordsmith.reports.thumbnails import TINY, data_uri
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import in_words
from recordsmith.text import dimensions
from recordsmith.tfrecord.scanner import Block

_FIRST, _FIRST_ANNOTATED = 8, 4
_MOST_FILES = 4
_BLOCK_BYTES = 1 << 16
_FARTHEST_SCAN = 32 << 20
"""A compressed file must be read up to the record, so later records are not shown."""
_LIMITS = DecodingOptions(max_pixels=50_000_000, max_bytes=128 << 20)


class CaptionedPicture(NamedTuple):
    uri: str
    target: str
    source: str
    remark: str
    is_tiny: bool
    is_annotated: bool


class Gallery(NamedTuple):
    schema: Schema
    classes: Mapping[int, str]

    def first(self, files: Sequence[RecordFile]) -> list[CaptionedPicture]:
        """Return pictures from the starts of a few files, which are spread over all the files."""
        count = _FIRST_ANNOTATED if self.schema.is_annotated else _FIRST
        some = files[:: max(1, math.ceil(len(files) / _MOST_FILES))] if self.schema.image else ()
        places = [p for file in some for p in _first_places(file, math.ceil(count / len(some)))]
        return self.at(places[:count])

    def at(self, places: Sequence[Place]) -> list[CaptionedPicture]:
        found = {}
        for file in dict.fromkeys(place.file for place in places):
            with suppress(RecordsmithError), machine_errors():
                at_hand = _at_hand(file, [place for place in places if place.file == file])
                for sample in samples_at(at_hand, self.schema, _LIMITS):
                    found[sample.place] = self._picture(sample)
        return [picture for place in places if (picture := found.get(place))]

    def _picture(self, sample: Sample) -> CaptionedPicture | None:
        if sample.pixels is None:
            return None
        overlay, shape = overlay_of(sample, self.classes), dimensions(sample.pixels.shape)
        target = in_words(sample.target, self.schema.target, self._name_of)
        if overlay and overlay.legend:
            target = ", ".join(f"{entry.name} {entry.amount}" for entry in overlay.legend)
        return CaptionedPicture(
            uri=data_uri(sample.pixels, 0, overlay),
            target=sample.fault or target,
            source=sample.source or f"record {sample.place.record}",
            remark=f"{sample.place.file.split}, {shape}" + " (a guess)" * sample.is_guess,
            is_tiny=max(sample.pixels.shape[:2]) <= TINY and not overlay,
            is_annotated=self.schema.is_annotated,
        )

    def _name_of(self, label: int) -> str:
        return self.classes.get(label, str(label) if label >= 0 else "no label")


def _first_places(file: RecordFile, count: int) -> list[Place]:
    def places() -> Iterator[Place]:
        for block in FileReader(file, _LIMITS.byte_limit, block_bytes=_BLOCK_BYTES):
            if not isinstance(block, Block):
                return  # The search for the next sound record may take long.
            yield from (place_in(file, block, index) for index in range(len(block.starts)))

    with suppress(RecordsmithError), machine_errors():
        return list(islice(places(), count))
    return []


def _at_hand(file: RecordFile, places: list[Place]) -> list[Place]:
    entry = storage.info(file.path)
    if not entry or entry.size != file.size:
        return []
    is_plain = not is_compressed(file)
    return [place for place in places if is_plain or place.offset <= _FARTHEST_SCAN]

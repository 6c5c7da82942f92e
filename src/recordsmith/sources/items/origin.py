"""Holds what is known of a source that is TFRecords, beyond its items."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recordsmith.images.settings import ImageSettings
from recordsmith.options import DETECTION, SEGMENTATION
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import BOX_KEYS, MASK_KEY
from recordsmith.tfrecord.example import Kind

_TASKS = {BOX_KEYS[0]: DETECTION, "objects/bbox": DETECTION, MASK_KEY: SEGMENTATION}


class Origin(NamedTuple):
    """Says how the records of one dataset are read. It goes to the workers with each batch."""

    name: str
    schema: Schema
    settings: ImageSettings | None
    """Other people's records have no settings."""
    carried: Mapping[str, Kind]
    """These features pass through as they are, where a record is taken apart."""

    @property
    def carried_task(self) -> str | None:
        """Return the task of other people's boxes or masks that pass through unread."""
        tasks = (task for key, task in _TASKS.items() if key in self.carried)
        return None if self.schema.target else next(tasks, None)


class SourceRecords(NamedTuple):
    origin: Origin
    paths: Mapping[str, range]
    """Each file has a range of items, numbered before any were left out."""
    manifest_path: str | None
    classes: Mapping[int, str]
    """The keys are the labels that the records store."""
    options: Mapping[str, Any]
    """With these options of `pack`, the records stay as they are."""
    reading: Mapping[str, Any]
    """The records need these `ReadOptions`."""
    obstacle: Exception | None
    """If the records can only be copied whole, converting them raises this error."""

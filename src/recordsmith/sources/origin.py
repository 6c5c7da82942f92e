"""What is known of a source that is TFRecords, beyond its items."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from recordsmith.images.settings import ImageSettings
from recordsmith.options import DETECTION, SEGMENTATION
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import BOX_KEYS, MASK_KEY
from recordsmith.tfrecord.example import Kind

_TASKS = {BOX_KEYS[0]: DETECTION, "objects/bbox": DETECTION, MASK_KEY: SEGMENTATION}


class Origin(NamedTuple):
    """It goes to the workers with each batch."""

    name: str
    schema: Schema
    settings: ImageSettings | None
    """None for other people's records."""
    carried: Mapping[str, Kind]
    """The features that pass through as they are, where a record is taken apart."""

    @property
    def carried_task(self) -> str | None:
        """Of other people's boxes or masks that pass through, with their labels unread."""
        tasks = (task for key, task in _TASKS.items() if key in self.carried)
        return None if self.schema.target else next(tasks, None)


class SourceRecords(NamedTuple):
    origin: Origin
    paths: Mapping[str, range]
    """The items of each file, as they were numbered before any were left out."""
    manifest_path: str | None
    classes: Mapping[int, str]
    """As the records number them."""
    options: Mapping[str, Any]
    """Of `pack`, by which these records stay as they are."""
    reading: Mapping[str, Any]
    """The `ReadOptions` that they need."""
    obstacle: Exception | None
    """Why they can only be copied whole."""

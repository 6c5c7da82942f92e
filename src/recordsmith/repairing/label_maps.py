"""Chooses the label map that goes beside repaired shards."""

from recordsmith import storage
from recordsmith.dataset.files import DatasetFiles
from recordsmith.options import DETECTION
from recordsmith.schema.label_map import label_map


def kept_label_map(dataset: DatasetFiles, task: str | None) -> bytes | None:
    """Return the label map for repaired shards, or None if they get none.

    A single original is kept as it is, since it may say more than the classes do.
    """
    originals = {storage.read(path) for path in _paths(dataset) if storage.info(path)}
    if len(originals) == 1:
        return originals.pop()
    # A label map cannot hold TFDS's classes, which count from 0.
    fits = dataset.classes and dataset.classes.get(0, "background") == "background"
    return label_map(dataset.classes) if fits and (originals or task == DETECTION) else None


def _paths(dataset: DatasetFiles) -> list[str]:
    if not (dataset.manifest and dataset.manifest_path):
        return [*dataset.label_maps]
    folder, names = storage.split(dataset.manifest_path)[0], dataset.manifest.sidecars
    return [storage.join(folder, name) for name in names if name.endswith(".label_map.pbtxt")]

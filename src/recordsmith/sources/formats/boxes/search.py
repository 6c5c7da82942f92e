"""Finds the annotations of a source, and chooses among them."""

from recordsmith.sources.formats.boxes import coco
from recordsmith.sources.formats.boxes.building import build
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.source import Source


def read(places: Places) -> Source | None:
    found = coco.read(places, places.files)
    return found and build(found, places)

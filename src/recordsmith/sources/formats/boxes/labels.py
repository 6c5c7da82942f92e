"""The one table of labels for the boxes of all splits. Labels begin at 1."""

from collections import defaultdict

from recordsmith.sources.classes import LabelTable, check_spelling
from recordsmith.sources.formats.boxes.model import AnnotationSet
from recordsmith.sources.formats.boxes.places import Places


def box_labels(found: AnnotationSet, places: Places) -> tuple[LabelTable, dict[str, int]]:
    """And the label of each name that a box has."""
    by_split = defaultdict(set)
    for annotation in found.annotations:
        by_split[annotation.split].update(box.name for box in annotation.boxes)
    check_spelling(by_split)
    names = sorted({name for names in by_split.values() for name in names})
    table = LabelTable(dict(sorted(found.classes.items())) or dict(enumerate(names, 1)))
    return table, table.labels

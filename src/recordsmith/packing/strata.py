"""The classes within which splits, folds and samples keep their shares."""

from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers


def strata(source: Source) -> Numbers:
    return source.labels

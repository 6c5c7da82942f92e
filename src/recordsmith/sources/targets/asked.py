"""Checks a source against --task and --keep-columns, which not every reader looks at."""

from dataclasses import replace

from recordsmith.errors import UsageError
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.targets import Targets, as_label_lists
from recordsmith.text import listed


def as_asked(source: Source, options: SourceOptions) -> Source:
    kept = {*source.features, *(key for one in source.records for key in one.origin.carried)}
    if lacking := [name for name in options.keep_columns if name not in kept]:
        others = f", only: {listed(source.dropped_columns, 12)}" if source.dropped_columns else ""
        raise UsageError(f"--keep-columns: no SOURCE has a further column '{lacking[0]}'{others}")
    if options.task in ("auto", source.task):
        return source
    if (source.task, options.task) == (CLASSIFICATION, MULTI_LABEL):
        lists = as_label_lists(Targets(source.labels))
        return replace(source, task=lists.task, labels=lists.labels, target=lists.target)
    raise UsageError(
        f"--task {options.task}: the source is for {source.task}",
        advice="Leave out --task, or give a table with the targets as SOURCE.",
    )

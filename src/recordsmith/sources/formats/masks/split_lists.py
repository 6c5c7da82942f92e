"""Text files that list the images of each split, as VOC's ImageSets/Segmentation does."""

import posixpath
from collections import defaultdict
from collections.abc import Collection

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.table.listings import is_for_two
from recordsmith.sources.paths import stem_of
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_VOC_FOLDER = "imagesets/segmentation"


def listed_splits(walk: Walk, stems: Collection[str]) -> dict[str, str]:
    """The split of each of the stems that the lists name."""
    splits: dict[str, str] = {}
    files = _lists(walk)
    contents = walk.tree.reader.read([*files.values()])
    for (split, file), content in zip(files.items(), contents, strict=True):
        where = walk.tree.shown(file.name)
        lines = walk.options.texts.decode(content, where).splitlines()
        for stem in filter(None, (_stem_in(line, stems) for line in lines)):
            if splits.setdefault(stem, split) != split:
                raise DataError(
                    f"{where} lists {stem}, which is in {splits[stem]} too",
                    advice="Remove it from one of the lists.",
                )
    return splits


def _lists(walk: Walk) -> dict[str, Entry]:
    """Those of one folder. VOC's others are for other tasks."""
    folders: dict[str, dict[str, Entry]] = defaultdict(dict)
    for file in walk.others():
        folder, name = posixpath.split(file.name.lower())
        split = usual_split(stem_of(name)) or (is_for_two(name) and "trainval")
        is_other_task = "imagesets/" in folder and not folder.endswith(_VOC_FOLDER)
        if split and name.endswith(".txt") and not is_other_task:
            folders[folder][split] = file
    if len(folders) > 1:
        names = [file.name for files in folders.values() for file in files.values()]
        walk.warnings.append(
            f"several folders hold lists of splits, so none is used: {listed(names)}"
        )
    files = next(iter(folders.values())) if len(folders) == 1 else {}
    both = files.pop("trainval", None)
    return {TRAIN: both, **files} if both and not {TRAIN, "val"} & {*files} else files


def _stem_in(line: str, stems: Collection[str]) -> str | None:
    """A line is a stem or a path, perhaps followed by a mask's path or by labels."""
    line = nfc(line).strip().replace("\\", "/")
    paths = line, *line.replace(",", " ").split()[:1]
    tried = (one for path in paths for one in (posixpath.basename(path), stem_of(path)))
    return next((stem for stem in tried if stem in stems), None)

"""Files such as train.txt, which list the images of each split beside boxes or masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.formats.picture_names import PictureNames
from recordsmith.sources.paths import folder_of, stem_of
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

ImageLists = dict[str, list[str]]
"""The paths of the images of each split."""
NO_ANNOTATION, IN_NO_SPLIT = "no-annotation", "in-no-split"
_TRAIN_AND_VAL = "trainval"


class ListReader:
    def __init__(self, pictures: PictureNames, options: SourceOptions, warnings: list[str]) -> None:
        self._pictures, self._options, self._warnings = pictures, options, warnings

    def find(self, tree: Tree, files: Iterable[Entry], voc_folder: str) -> ImageLists:
        """VOC has lists for each task. `voc_folder` is that of ours within ImageSets."""
        files = [f for f in files if f.name.lower().endswith(".txt") and _split_of(f.name)]
        files = [f for f in files if f"imagesets/{voc_folder}/" in f.name.lower()] or [
            f for f in files if not re.search("imagesets/.*/", f.name.lower())
        ]
        lists: ImageLists = defaultdict(list)
        for file in files:
            lists[_split_of(file.name) or TRAIN] += self.read(tree, file)
        both = lists.pop(_TRAIN_AND_VAL, [])
        named = {path for paths in lists.values() for path in paths}
        rest = "val" if lists[TRAIN] and not lists["val"] else TRAIN
        lists[rest] += [path for path in both if path not in named]
        return {split: lists[split] for split in in_split_order(lists) if lists[split]}

    def read(self, tree: Tree, file: Entry) -> list[str]:
        """A line is a path or an id, which a mask's path or labels may follow."""
        text = self._options.texts.decode(tree.reader.read([file])[0], tree.shown(file.name))
        folder, paths, missing = folder_of(file.name), [], []
        for line in filter(None, map(str.strip, text.splitlines())):
            if path := self._named(line, folder):
                paths.append(path)
            elif not line.startswith("#"):
                missing.append(line)
        if missing and paths:
            count, examples = counted(len(missing), "image"), listed(missing, 3)
            self._warnings.append(f"{file.name} names {count} that cannot be found: {examples}")
        return paths

    def _named(self, line: str, folder: str) -> str | None:
        """A name may hold blanks, so the whole line goes first, unless it is several paths."""
        first, *others = re.split(r"[\s,]+", line)
        tried = [first] if others and has_picture_extension(first) else [line, first]
        return next(filter(None, (self._pictures.named(one, folder) for one in tried)), None)


def _split_of(path: str) -> str | None:
    stem = stem_of(path).lower()
    return _TRAIN_AND_VAL if re.fullmatch(r"train[\W_]?val", stem) else usual_split(stem)


def split_of_each(lists: ImageLists, warnings: list[str]) -> dict[str, str]:
    """An image belongs to the first list that has it."""
    splits: dict[str, str] = {}
    for split, paths in lists.items():
        firsts = Counter(splits.setdefault(path, split) for path in paths)
        warnings += [
            f"{split} lists {counted(count, 'image')} of {first} again; each is in {first} only"
            for first, count in firsts.items()
            if first != split
        ]
    return splits


def left_out_warnings(left_out: Sequence[Skipped], annotation: str) -> Iterator[str]:
    """`annotation` is what an image may lack, such as 'a mask'."""
    for reason, why in (
        (NO_ANNOTATION, f"without {annotation}"),
        (IN_NO_SPLIT, "that no split lists"),
    ):
        if names := [row.source for row in left_out if row.reason == reason]:
            yield f"left out {counted(len(names), 'image')} {why}: {listed(names, 3)}"

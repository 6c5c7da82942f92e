"""Tells what the names of folders and files say about their contents."""

import posixpath
import re
from collections.abc import Callable, Collection
from functools import cache, lru_cache

from recordsmith.dataset.naming import TRAIN, means_held_out, split_within, usual_split
from recordsmith.sources.paths import common_folder, folder_of, stem_of

_IMAGES = r"(jpe?g|png)?(images?|imgs?)"
_LOOSER = r"photos|pictures|pics|frames|originals?|inputs?|rgb|raw|data|jpe?g|png"
_ANNOTATIONS = (
    r"masks?|labels?|annotations?|annots?|anns?|trimaps?|segmentations?|segmaps?|gt"
    r"|groundtruths?|truth|(train|val|test)annot"
)
_UNLABELLED = r"preds?|predict(ions?)?|inference|unlabell?ed|unknown"
_NUMBERED = r"[0-9]|[a-z][\W_]?[A-Z]$"
"""Letters may serve as numbers, as in 'Patient A' and 'dataB'."""


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def means_images(name: str) -> bool:
    """Return whether a name is like 'JPEGImages' or 'train_images', but not 'cat_images'."""
    rest = "".join(word for word in words_of(name) if not usual_split(word))
    return re.fullmatch(_IMAGES, rest) is not None or name.lower() == "leftimg8bit"


def may_mean_images(name: str) -> bool:
    """Return whether a name, such as 'photos' or 'train', could mean either images or a class."""
    is_loose = re.fullmatch(_LOOSER, name.lower()) or split_within(name)
    return bool(is_loose or any(re.fullmatch(_IMAGES, word) for word in words_of(name)))


@lru_cache(maxsize=1024)
def means_annotations(name: str) -> bool:
    words = words_of(name)
    return words[-1:] == ["seg"] or any(re.fullmatch(_ANNOTATIONS, word) for word in words)


def means_unlabelled(name: str) -> bool:
    return any(re.fullmatch(_UNLABELLED, word) for word in words_of(name))


def means_splits(name: str) -> bool:
    return any(re.fullmatch("(data)?splits?|partitions?|setids?", word) for word in words_of(name))


def is_no_class(name: str) -> bool:
    return means_images(name) or means_unlabelled(name) or bool(split_within(name))


def are_like_classes(names: Collection[str]) -> bool:
    """Return whether several folders are named like classes. Batches and patients have numbers."""
    possible = [name for name in names if not (is_no_class(name) or may_mean_images(name))]
    unnumbered = [name for name in possible if not re.search(_NUMBERED, name)]
    return len(possible) > 1 and 2 * len(unnumbered) >= len(names)


def may_give_splits(path: str) -> bool:
    name = stem_of(path)
    return bool(split_within(name) or means_held_out(name) or means_splits(name))


def is_submission(path: str) -> bool:
    """Return whether a file is Kaggle's sample_submission.csv, whose labels are made up."""
    return "submission" in posixpath.basename(path).lower()


def is_train_and_val(path: str) -> bool:
    return re.search(r"train[\W_]?val", posixpath.basename(path).lower()) is not None


def split_named(path: str) -> str | None:
    """Return the split that a file's own name stands for, unless it names two."""
    stem = stem_of(path)
    if is_train_and_val(path):
        return TRAIN
    if means_held_out(stem):
        return "test"
    return split_within(stem) if len({*map(usual_split, words_of(stem))} - {None}) < 2 else None


def split_of_folder(path: str) -> str | None:
    """Return the split that the innermost of the folders above a path is named for."""
    return _innermost_split(folder_of(path))


@lru_cache(maxsize=1024)
def _innermost_split(folder: str) -> str | None:
    return next(filter(None, map(split_within, reversed(folder.split("/")))), None)


def folder_splits(wrapper: str) -> Callable[[str], str | None]:
    """Return a function that tells a folder's split. A `wrapper` like 'my_test' gives none."""

    @cache
    def split_in(folder: str) -> str | None:
        exact = filter(None, map(usual_split, reversed(folder.split("/"))))
        return split_of_folder(folder.removeprefix(wrapper)) or next(exact, None)

    return split_in


def may_share_split(one: str, other: str) -> bool:
    """Return whether two paths do not lead into the folders of different splits."""
    return _have_one_split(folder_of(one), folder_of(other))


@lru_cache(maxsize=1024)
def _have_one_split(*folders: str) -> bool:
    shared = len(common_folder(folders))
    return len({_innermost_split(folder[shared:]) for folder in folders} - {None}) < 2


def without_annotation_words(stem: str) -> str:
    """Return '17' for '17_mask' and for '17_mask_2'."""
    last = rf"[_\-. ](?:masks?[_\-. ]\d|seg|{_ANNOTATIONS})$"
    return re.sub(rf"{last}|^(?:{_ANNOTATIONS})[_\-. ]", "", stem, flags=re.I)


def is_named_as_mask(path: str) -> bool:
    """Return whether a name is like '17_mask.png', 'mask_17.png', '17_mask_2.png' or 'mask.png'."""
    stem = stem_of(path)
    is_bare = re.fullmatch(_ANNOTATIONS, stem.lower()) is not None
    return is_bare or without_annotation_words(stem) != stem


def is_annotation(path: str) -> bool:
    """Return whether a picture's name, or a folder above it, marks it as a mask."""
    return is_named_as_mask(path) or any(map(means_annotations, path.split("/")[:-1]))

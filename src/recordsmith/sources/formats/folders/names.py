"""What a folder's name says that it holds, where that is no class."""

import re

from recordsmith.dataset.naming import split_within, usual_split
from recordsmith.sources.paths import stem_of

_IMAGES = r"(jpe?g|png)?(images?|imgs?)"
_LOOSER = r"photos|pictures|pics|frames|originals?|inputs?|rgb|raw|data|jpe?g|png"
_ANNOTATIONS = (
    r"masks?|labels?|annotations?|annots?|anns?|trimaps?|segmentations?|segmaps?|gt"
    r"|groundtruths?|truth|(train|val|test)annot"
)
_UNLABELLED = r"preds?|predict(ions?)?|inference|unlabell?ed|unknown"


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def means_images(name: str) -> bool:
    """As 'images', 'JPEGImages' and 'train_images' do. 'cat_images' does not."""
    rest = "".join(word for word in words_of(name) if not usual_split(word))
    return re.fullmatch(_IMAGES, rest) is not None or name.lower() == "leftimg8bit"


def may_mean_images(name: str) -> bool:
    """Also 'photos' and 'train', which can be classes too."""
    is_loose = re.fullmatch(_LOOSER, name.lower()) or split_within(name)
    return bool(is_loose or any(re.fullmatch(_IMAGES, word) for word in words_of(name)))


def means_annotations(name: str) -> bool:
    words = words_of(name)
    return words[-1:] == ["seg"] or any(re.fullmatch(_ANNOTATIONS, word) for word in words)


def means_unlabelled(name: str) -> bool:
    return any(re.fullmatch(_UNLABELLED, word) for word in words_of(name))


def means_held_out(name: str) -> bool:
    return re.search(r"h[eo]ld[\W_]?out", name.lower()) is not None


def means_splits(name: str) -> bool:
    return any(re.fullmatch("(data)?splits?|partitions?|setids?", word) for word in words_of(name))


def may_give_splits(path: str) -> bool:
    """By the name of a file."""
    name = stem_of(path)
    return bool(split_within(name) or means_held_out(name) or means_splits(name))


def is_no_class(name: str) -> bool:
    return means_images(name) or means_unlabelled(name) or bool(split_within(name))


def without_annotation_words(stem: str) -> str:
    """'17' for '17_mask' and '17_mask_2'."""
    last = rf"[_\-. ](?:masks?[_\-. ]\d|seg|{_ANNOTATIONS})$"
    return re.sub(rf"{last}|^(?:{_ANNOTATIONS})[_\-. ]", "", stem, flags=re.I)


def is_named_as_mask(path: str) -> bool:
    """As '17_mask.png', 'mask_17.png', '17_mask_2.png' and 'mask.png' are."""
    stem = stem_of(path)
    is_bare = re.fullmatch(_ANNOTATIONS, stem.lower()) is not None
    return is_bare or without_annotation_words(stem) != stem

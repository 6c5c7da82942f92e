"""Which mask belongs to which image, by their names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from recordsmith.dataset.naming import split_within
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.folders.names import (
    may_mean_images,
    means_annotations,
    without_annotation_words,
)
from recordsmith.sources.formats.picture_names import innermost_split
from recordsmith.sources.paths import folder_of, stem_of

_IMAGE_WORDS = r"images?|img|rgb|sat|raw|input|leftimg8bit|train(ing)?|test"
_IMAGE_AFFIX = re.compile(rf"[_\-. ]({_IMAGE_WORDS})$|^({_IMAGE_WORDS})[_\-. ]?(?=\d|$)", re.I)
_LAST_WORD = re.compile(r"[_\-. ][^\W\d_][^\W_]*([_\-. ]\d)?$")
_ANYWHERE = "/"

Key = tuple[str, str]


def paired(images: Sequence[str], masks: Sequence[str]) -> dict[int, list[int]]:
    """The masks of each image that has any. The paths begin where the two kinds part."""
    keys = [(_places(name), nfc(stem_of(name))) for name in images]
    known = {place for places, _ in keys for place in places}
    found: dict[int, list[int]] = defaultdict(list)
    rest = [*range(len(masks))]
    for of_image, of_mask in _ever_looser():
        index = _index([(places, of_image(stem)) for places, stem in keys], set(found))
        waiting, rest = rest, []
        for mask in waiting:
            place = next((one for one in _places(masks[mask]) if one in known), _ANYWHERE)
            owners = index.get((place, of_mask(nfc(stem_of(masks[mask])))), ())
            if len(owners) == 1 and _share_split(images[owners[0]], masks[mask]):
                found[owners[0]].append(mask)
            else:
                rest.append(mask)
        if not rest:
            break
    return found


def _ever_looser() -> Iterator[tuple[Callable[[str], str], Callable[[str], str]]]:
    """What of an image's name and of a mask's name must be equal."""
    for of_image in str, _without_image_words:
        yield of_image, str
        yield of_image, without_annotation_words
        yield of_image, _without_last_word
        yield of_image, lambda stem: _without_last_word(_without_last_word(stem))
    yield _without_image_words, _without_first_word


def _without_image_words(stem: str) -> str:
    return _IMAGE_AFFIX.sub("", stem)


def _without_last_word(stem: str) -> str:
    return _LAST_WORD.sub("", stem)


def _without_first_word(stem: str) -> str:
    """'17' for 'label17', and nothing for 'mask'."""
    word = re.split(r"[\W\d_]", stem)[0]
    return stem[len(word) :].lstrip("_-. ") if means_annotations(word) else stem


def _index(keys: Sequence[tuple[Sequence[str], str]], taken: set[int]) -> dict[Key, list[int]]:
    index = defaultdict(list)
    for number, (places, stem) in enumerate(keys):
        for place in places:
            index[place, stem].append(number)
    return {key: owners for key, owners in index.items() if taken.isdisjoint(owners)}


def _places(path: str) -> tuple[str, str, str]:
    """Ever wider: its folder, the innermost part of that, and anywhere."""
    place = _folder_place(posixpath.dirname(path))
    return place, "/" + place.rpartition("/")[2] + "/", _ANYWHERE


@lru_cache(maxsize=256)
def _folder_place(folder: str) -> str:
    """The same for 'train_images/a' and 'masks/training/a'."""
    parts = (
        (split_within(name) or "") + "".join(re.findall(r"(?<![a-z])\d+|\d+$", name.lower()))
        if means_annotations(name) or may_mean_images(name)
        else nfc(name)
        for name in folder.split("/")
    )
    return "/".join(filter(None, parts))


def _share_split(image: str, mask: str) -> bool:
    return len({split_in(image), split_in(mask)} - {None}) < 2


def split_in(path: str) -> str | None:
    """That which the innermost of a file's folders names."""
    return innermost_split(folder_of(path))

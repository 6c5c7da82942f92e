"""Finds the image that a line of a list, or an annotation file, refers to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.sources.paths import common_folder, folder_of, image_id, stem_of, without_extension
from recordsmith.sources.vocabulary import (
    may_mean_images,
    may_share_split,
    means_annotations,
    split_of_folder,
    without_annotation_words,
)
from recordsmith.text import nfc

_IMAGE_WORDS = r"images?|img|rgb|sat|raw|input|leftimg8bit|train(ing)?|test"
_IMAGE_AFFIX = re.compile(rf"[_\-. ]({_IMAGE_WORDS})$|^({_IMAGE_WORDS})[_\-. ]?(?=\d|$)", re.I)
_LAST_WORD = re.compile(r"[_\-. ][^\W\d_][^\W_]*([_\-. ]\d)?$")
_ANYWHERE = "/"
_MOST_NAMESAKES = 64
"""No image is chosen among more namesakes than this, as comparing them would take too long."""


class PairingRule(NamedTuple):
    """Says which part of an image's name must equal which part of a file's."""

    of_file: Callable[[str], str] = without_extension
    of_image: Callable[[str], str] = str
    may_lie_apart: bool = True
    """The file need not lie in the folder that corresponds to its image's."""


def _without_image_words(stem: str) -> str:
    return _IMAGE_AFFIX.sub("", stem)


def _without_last_word(stem: str) -> str:
    return _LAST_WORD.sub("", stem)


def _without_two_words(stem: str) -> str:
    return _without_last_word(_without_last_word(stem))


def _without_first_word(stem: str) -> str:
    """Return '17' for 'label17', and nothing for 'mask'."""
    word = re.split(r"[\W\d_]", stem)[0]
    return stem[len(word) :].lstrip("_-. ") if means_annotations(word) else stem


_SAME_NAME = (PairingRule(may_lie_apart=False), PairingRule())
SIMILAR_NAME = (
    *(
        PairingRule(of_file, of_image)
        for of_image in (str, _without_image_words)
        for of_file in (str, without_annotation_words, _without_last_word, _without_two_words)
    ),
    PairingRule(_without_first_word, _without_image_words),
)
"""A mask is paired with its image by the first of these rules that finds one."""


class ImageIndex:
    """Looks images up by name. A number stands for an image in `paths`."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths

    def listed(self, cells: Sequence[str], folder: str, split: str | None) -> list[int | None]:
        """Return the image that each line of a list means, or None.

        The list lies in `folder`, and is for `split`. Its paths may come from another machine. But
        if the folder in any of them is a real one, then that of every path must be.
        """
        cells = [cell.replace("\\", "/") for cell in cells]
        keys = [_folder_and_id(cell) for cell in cells]
        are_folders_real = any(name and (name, one) in self._by_folder for name, one in keys)

        @cache
        def meant(cell: str) -> int | None:
            key = _folder_and_id(cell)
            if are_folders_real and key[0]:
                found = self._by_folder.get(key, [])
            else:
                found = self._of_split(self._by_id.get(key[1], []), folder, split)
            found = [n for n in found if may_share_split(self.paths[n], cell)]
            best = self._likeliest(found, folder, cell)
            return best[0] if len(best) == 1 else None

        return [*map(meant, cells)]

    def paired(
        self, files: Sequence[str], rules: Iterable[PairingRule], stated: Sequence[str] = ()
    ) -> list[list[int]]:
        """Return the candidates for each file. An image is taken under one rule only.

        A file may state the name of its image, which settles a tie and is tried last.
        """
        stems, pairs = [nfc(stem_of(file)) for file in files], [list[int]() for _ in files]
        attempts = [(rule, stems) for rule in rules]
        attempts += [(PairingRule(str), [*map(image_id, stated)])] if stated else []
        for rule, names in attempts:
            waiting = [number for number, found in enumerate(pairs) if not found]
            if not waiting:
                break
            index = self._by_place(rule, {n for found in pairs if len(found) == 1 for n in found})
            for number in waiting:
                file, name = files[number], rule.of_file(names[number])
                tried = (index.get((place, name)) for place in self._places_for(file, rule))
                found = next(filter(None, tried), [])[: _MOST_NAMESAKES + 1]
                if len(found) <= _MOST_NAMESAKES:
                    found = [n for n in found if may_share_split(self.paths[n], file)]
                    found = self._likeliest(
                        found, folder_of(file), stated[number] if stated else ""
                    )
                pairs[number] = found
        return pairs

    def of_box_files(self, files: Sequence[str], stated: Sequence[str] = ()) -> list[list[str]]:
        """Return the paths of the images that each file of boxes may be for."""
        places = [_places(folder_of(file))[0] for file in files]
        annotated, pairs = {*places}, self.paired(files, _SAME_NAME, stated)
        return [
            [
                path
                for path in (self.paths[number] for number in numbers)
                if not is_another_folder(_places(folder_of(path))[0], place, annotated)
            ]
            for place, numbers in zip(places, pairs, strict=True)
        ]

    def _by_place(self, rule: PairingRule, taken: set[int]) -> dict[tuple[str, str], list[int]]:
        index = defaultdict(list)
        for number, path in enumerate(self.paths):
            if number not in taken:
                name, places = rule.of_image(self._ids[number]), _places(folder_of(path))
                for place in places if rule.may_lie_apart else places[:1]:
                    index[place, name].append(number)
        return index

    def _places_for(self, file: str, rule: PairingRule) -> Sequence[str]:
        """Return where to seek a file's image: only in its folder's counterpart, if that exists."""
        places = _places(folder_of(file))
        if not rule.may_lie_apart:
            return places[:1]
        if not places[0]:  # One flat folder of annotations may serve any folder of images.
            return places[0], _ANYWHERE
        return [next((place for place in places if place in self._known_places), _ANYWHERE)]

    def _of_split(self, found: list[int], folder: str, split: str | None) -> list[int]:
        """Keep the images of a list's own split, or else, unless it is test, those of train."""
        if split is None:
            return found
        own = {n: _split_apart_from(self.paths[n], folder) for n in found}
        fitting = [n for n in found if own[n] in (None, split)]
        return fitting or [n for n in found if own[n] == TRAIN and split != "test"]

    def _likeliest(self, found: list[int], folder: str, stated: str) -> list[int]:
        """Return the images of one name that a file in `folder` most likely means by `stated`."""
        if len(found) < 2:
            return found
        own, stated_parts = {*folder.split("/")[:-1]}, stated.split("/")[::-1]

        def fit(number: int) -> tuple[int, ...]:
            path = self.paths[number]
            name, *folders = path.split("/")[::-1]
            shared_end = posixpath.commonprefix([folders, stated_parts[1:]])
            # Masks are named like their images, and often lie nearer to the file.
            is_mask = any(map(means_annotations, {*folders} - own))
            nearness = len({*folders} & own), folder_of(path) == folder
            return len(shared_end), not is_mask, name == stated_parts[0], *nearness

        fits = [*map(fit, found)]
        best = max(fits)
        return [number for number, one in zip(found, fits, strict=True) if one == best]

    @cached_property
    def _ids(self) -> list[str]:
        return [*map(image_id, self.paths)]

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for number, name in enumerate(self._ids):
            index[name].append(number)
        return index

    @cached_property
    def _by_folder(self) -> dict[tuple[str, str], list[int]]:
        index = defaultdict(list)
        for number, path in enumerate(self.paths):
            index[_folder_and_id(path)].append(number)
        return index

    @cached_property
    def _known_places(self) -> set[str]:
        return {place for folder in {*map(folder_of, self.paths)} for place in _places(folder)}


def is_another_folder(found: str, meant: str, annotated: Container[str]) -> bool:
    """Return whether an image in the folder `found` is only a namesake of the one in `meant`.

    Folders are often renamed or merged, so another name alone does not show it. A folder with
    annotations of its own does, and so does one with another number, as 'cam1' beside 'cam2'.
    """
    outer, inner = sorted((f"{found}/", f"{meant}/"), key=len)
    if not (found and meant) or inner.startswith(outer):
        return False
    return found in annotated or re.sub(r"\d+", "0", found) == re.sub(r"\d+", "0", meant)


def _folder_and_id(path: str) -> tuple[str, str]:
    return _folder_name(folder_of(path)), image_id(path)


@lru_cache(maxsize=1024)
def _folder_name(folder: str) -> str:
    return nfc(posixpath.basename(folder[:-1])).removeprefix(".")


def _split_apart_from(path: str, folder: str) -> str | None:
    """Return the split of the folders above `path` that are not above `folder` too."""
    return split_of_folder(path.removeprefix(common_folder([path, folder])))


@lru_cache(maxsize=1024)
def _places(folder: str) -> tuple[str, str, str]:
    """Return ever wider places: the folder, its innermost part, and anywhere.

    They are the same for 'train_images/a/' and 'masks/training/a/'.
    """
    parts = (
        (split_within(name) or "") + "".join(re.findall(r"(?<![a-z])\d+|\d+$", name.lower()))
        if means_annotations(name) or may_mean_images(name)
        else nfc(name)
        for name in folder.split("/")
    )
    place = "/".join(filter(None, parts))
    return place, f"/{place.rpartition('/')[2]}/", _ANYWHERE

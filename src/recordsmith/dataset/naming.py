"""Builds and parses the names of a dataset's files."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.options import PathLike

MANIFEST_SUFFIX = ".manifest.json"
STAGING_SUFFIX = ".packing"
JOURNAL_NAME = "journal.json"
LOCK_NAME = "lock"
LAYOUT_NAME = "recordsmith-layout.json"
FOLDER_STEM = "dataset"
"""A dataset whose OUTPUT is a folder has this stem."""
TRAIN = "train"

_SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "eval", "evaluation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
_HOLDOUT = "holdout"
_OWN_NAMES = {"eval": "eval", "evaluation": "eval", "dev": "dev"}
_NUMBERING = r"-([0-9]{2,9})-of-([0-9]{2,9})"
_ANY_NUMBERING = re.compile(
    r"(?:.*\D)?(?P<number>[0-9]{1,9})[-_]of[-_](?P<total>[0-9]{1,9})(?:\D.*)?", re.DOTALL
)
_SIDECAR = (
    r"\.(json|txt|md|py|ipynb|csv|pbtxt|idx|index|tfindex|html|xml|toml|ya?ml|log|sh|crc|dvc|md5"
    r"|sha256)$"
)


def is_sidecar(name: str) -> bool:
    return re.search(_SIDECAR, name.lower()) is not None


def usual_split(name: str) -> str | None:
    """Return the usual name of a split, such as 'val' for 'Validation', or None if it has none."""
    return _SPLIT_SPELLINGS.get(name.strip().lower())


def split_word(name: str) -> str | None:
    """Return the last word of a name that spells a split, such as 'eval' in 'cats_eval-01.rec'."""
    plain = [re.sub(r"(set|data)$", "", word) for word in _words(name)]
    return next(filter(usual_split, reversed(plain)), None)


def means_held_out(name: str) -> bool:
    return re.search(r"\bh[eo]ld ?out", " ".join(_words(name))) is not None


def _words(name: str) -> list[str]:
    return re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def split_within(name: str) -> str | None:
    """Return the split that a name stands for, such as 'val' for 'cats_eval-01.rec'."""
    return usual_split(split_word(name) or "")


def splits_of_words(words: Sequence[str | None]) -> list[str | None]:
    """Return the split of each word. Beside 'validation', 'eval' and 'dev' keep their own names."""
    own = [word and _OWN_NAMES.get(word, usual_split(word)) for word in words]
    val = next((name for name in ("val", "dev", "eval") if name in own), None)
    return ["val" if name and name == val else name for name in own]


def split_words(names: Sequence[str]) -> list[str | None]:
    """Return each file's word for a split. Beside 'train', 'train_holdout' is not train."""
    sets_apart = not all(map(means_held_out, names))

    def word_of(name: str) -> str | None:
        word = split_word(name)
        is_open = word is None or (sets_apart and usual_split(word) == TRAIN)
        return _HOLDOUT if is_open and means_held_out(name) else word

    return [*map(word_of, names)]


def splits_of_files(words: Sequence[str | None]) -> list[str | None]:
    """Return the split of each of the `split_words`. 'holdout' is test, unless another file is."""
    splits = splits_of_words(words)
    held_out = _HOLDOUT if "test" in splits else "test"
    return [held_out if w == _HOLDOUT else split for w, split in zip(words, splits, strict=True)]


def in_split_order(splits: Iterable[str]) -> list[str]:
    rank = {"train": 0, "val": 1, "test": 2}
    return sorted(splits, key=lambda n: (rank.get(usual_split(n) or "", 3), n not in rank, n))


def is_split_name(name: str) -> bool:
    """Return whether a split's name is safe within a file name and a glob."""
    return re.fullmatch(r"\w[\w.-]{0,63}", name) is not None


def missing_from_series(name: str, present: Collection[str]) -> list[str]:
    """Return the names that `present` lacks of a series such as 'x-00001-of-00004'."""
    match = _ANY_NUMBERING.fullmatch(name)
    if not match or int(match["total"]) > 1_000_000:
        return []
    total, series = int(match["total"]), series_of(name)
    digits = [
        m["number"]
        for n in present
        if series_of(n) == series and (m := _ANY_NUMBERING.fullmatch(n))
    ]
    numbers, width = set(map(int, digits)), min(map(len, digits), default=0)
    first = int(total in numbers and 0 not in numbers)  # Some writers count from 1.
    before, after = name[: match.start("number")], name[match.end("number") :]
    return [f"{before}{n:0{width}}{after}" for n in range(first, first + total) if n not in numbers]


def series_of(name: str) -> str:
    """Return a key that all the shards of a numbered series share."""
    match = _ANY_NUMBERING.fullmatch(name)
    return f"{name[: match.start('number')]}#{name[match.end('number') :]}" if match else name


def family_of(name: str) -> str:
    """Return a key that names share if they differ only in their numbers and splits."""
    return re.sub(
        r"[0-9]+|[A-Za-z]+", lambda m: "#" if m[0].isdigit() or usual_split(m[0]) else m[0], name
    )


def without_numbering(name: str) -> str:
    return re.sub(f"{_NUMBERING}$", "", name)


def is_numbered(name: str) -> bool:
    return re.search(r"[0-9]{2}-of-[0-9]{2}", name) is not None


class Output(NamedTuple):
    """The place of a dataset. 'data/out.tfrecords' has the folder 'data' and the stem 'out'."""

    folder: str
    stem: str
    extension: str

    @classmethod
    def from_name(cls, folder: str, name: str) -> "Output":
        base, gz = (name[:-3], name[-3:]) if name.lower().endswith(".gz") else (name, "")
        stem, dot, extension = base.rpartition(".")
        if not stem or re.search("[0-9]", extension):  # v1.2 and v1.3 are not one dataset.
            return cls(folder, base, ".tfrecords" + gz)
        return cls(folder, stem, dot + extension + gz)

    @classmethod
    def parse(cls, output: PathLike) -> "Output":
        location = storage.locate(output)
        if not location:
            raise UsageError("OUTPUT is empty", advice="Give a name such as out.tfrecords.")
        entry = storage.info(location)
        folder, name = storage.split(location)
        if not name or folder.endswith("://") or (entry and entry.kind == "folder"):
            return cls(location.rstrip("/") or "/", FOLDER_STEM, ".tfrecords")
        parsed = cls.from_name(folder, name)
        # OUTPUT* must match the shards and nothing else.
        extras = (MANIFEST_SUFFIX, ".index")
        if any(extra.startswith(parsed.extension) for extra in extras) or name.endswith(".json"):
            raise UsageError(f"{location} cannot name shards", advice="End it in .tfrecords.")
        return parsed

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    @property
    def location(self) -> str:
        return self.path(self.stem + self.extension)

    @property
    def manifest_name(self) -> str:
        return self.stem + MANIFEST_SUFFIX

    @property
    def label_map_name(self) -> str:
        return f"{self.stem}.label_map.pbtxt"

    @property
    def staging_name(self) -> str:
        return f".{self.stem}{STAGING_SUFFIX}"

    @property
    def is_gzip(self) -> bool:
        return self.extension.lower().endswith(".gz")

    def index_name(self, shard: str) -> str:
        return f"{self.stem}.index/{shard}.idx"

    def shard_name(self, split: str | None, number: int, total: int) -> str:
        """Return a shard's file name. `split` is None if the dataset has only one."""
        name = f"{self.stem}-{split}{self.extension}" if split else self.stem + self.extension
        return name if total == 1 else f"{name}-{number:05}-of-{total:05}"

    def shard_pattern(self, splits: Iterable[str]) -> re.Pattern[str]:
        """Return a pattern for every name that this output's shards can have in these splits."""
        names = "|".join(map(re.escape, {*splits, "train", "val", "test"}))
        extension = re.escape(self.extension[:-3] if self.is_gzip else self.extension)
        return re.compile(rf"{re.escape(self.stem)}(-({names}))?{extension}(\.gz)?({_NUMBERING})?")

"""Files without a manifest: which of them are shards, and of which split."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from recordsmith import storage
from recordsmith.dataset import companions, naming
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.shelf import Gap, RecordFile, Shelf
from recordsmith.images.identify import has_picture_extension
from recordsmith.tfrecord.compression import Inflater, guess_compression
from recordsmith.tfrecord.framing import HEADER_BYTES, declared_length

_SNIFF_BYTES = 4096
_SHARD_EXTENSION = r"tfrec|\.(records?|tfr)($|[.-])"
_SIDECAR = (
    r"\.(json|txt|md|py|ipynb|csv|pbtxt|idx|index|tfindex|html|xml|toml|ya?ml|log|sh|crc|dvc|md5"
    r"|sha256)$"
)


def is_sidecar(name: str) -> bool:
    return re.search(_SIDECAR, name.lower()) is not None


def record_files(folder: Folder, names: Sequence[str]) -> list[str]:
    """Those that are named like shards, so that damaged ones count too, or begin like shards."""
    candidates = [
        name
        for name in names
        if not (name.startswith(".") or is_sidecar(name) or has_picture_extension(name))
    ]
    named = {
        n for n in candidates if re.search(_SHARD_EXTENSION, n.lower()) or naming.is_numbered(n)
    }
    others = [name for name in candidates if name not in named and folder.files[name]]
    paths = [folder.path_of(name) for name in others]
    heads = storage.store_for(folder.path).read_many(paths, _SNIFF_BYTES)
    found = [name for name, head in zip(others, heads, strict=True) if _begins_like_shard(head)]
    return sorted([*named, *found])


def _begins_like_shard(head: bytes) -> bool:
    compression = guess_compression(head)
    if compression != "none":
        head = Inflater(io.BytesIO(head).read, compression).read(HEADER_BYTES)
    return declared_length(head) is not None


def shelf(name: str, found: Sequence[tuple[Folder, str]], *, check_series: bool) -> Shelf:
    homes = [folder.path for folder in dict.fromkeys(folder for folder, _ in found)]
    splits = [_split_of(folder, file, by_folder=len(homes) > 1) for folder, file in found]
    files = []
    for (folder, file), split in zip(found, splits, strict=True):
        size = folder.files[file]
        split = split or _split_for_nameless(splits, size)
        files.append(RecordFile(folder.path_of(file), split, size, None, _index(folder, file)))
    if len(homes) > 1:  # Split folders keep their label file above them.
        homes = [homes[0], storage.split(homes[0].rstrip("/"))[0]]
    return Shelf(
        name,
        tuple(files),
        companions.class_names(homes),
        gaps=tuple(_numbering_gaps(found)) if check_series else (),
        declared=companions.declared_tensors(homes),
    )


def _split_for_nameless(splits: Sequence[str | None], size: int) -> str:
    if not size:  # An empty file must not invent a split.
        return next(filter(None, splits), naming.TRAIN)
    return "other" if naming.TRAIN in splits else naming.TRAIN


def _split_of(folder: Folder, name: str, *, by_folder: bool) -> str | None:
    folder_name = storage.split(folder.path.rstrip("/"))[1]
    return naming.split_within(name) or (naming.split_within(folder_name) if by_folder else None)


def _index(folder: Folder, name: str) -> str | None:
    return folder.path_of(f"{name}.idx") if f"{name}.idx" in folder.files else None


def _numbering_gaps(found: Sequence[tuple[Folder, str]]) -> Iterator[Gap]:
    series: dict[tuple[Folder, str], list[str]] = defaultdict(list)
    for folder, name in found:
        series[folder, naming.series_of(name)].append(name)
    for (folder, _), names in series.items():
        expected = naming.siblings(names[0])
        if expected:
            counts_from_one = expected[-1] in folder.files and expected[0] not in folder.files
            for name in expected[1:] if counts_from_one else expected[:-1]:
                if name not in folder.files:
                    message = "is missing from the numbering"
                    yield Gap("missing-shard", message, folder.path_of(name))

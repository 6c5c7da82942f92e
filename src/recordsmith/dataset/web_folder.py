"""Stands in for a web server's listing, with the named files and those that they lead to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, unquote

from recordsmith import storage
from recordsmith.dataset.files import Gap
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.manifest import Manifest
from recordsmith.dataset.naming import FOLDER_STEM, MANIFEST_SUFFIX, Output, without_numbering

_ODD_BYTES = "surrogateescape"


class WebFolder(Folder):
    def __init__(self, path: str, urls: Mapping[str, str]) -> None:
        """`urls` are those that the user gave, by name. Other files get the query of `path`."""
        super().__init__(path)
        self._urls = urls
        guesses = {stem + MANIFEST_SUFFIX for name in urls for stem in _possible_stems(name)}
        for name in sorted(guesses - urls.keys()):
            with suppress(PermissionError):  # A signature may be good for one file only.
                self._look_up([name])
        # An OUTPUT is often no file, and a server may answer for it with a refusal or a page.
        outputs = {name: Output.from_name(path, name) for name in urls}
        self._look_up(name for name in urls if outputs[name].manifest_name not in self.files)
        self._look_up(name for name in urls if not self._is_output(outputs[name]))
        for manifest in self.manifests.values():
            if isinstance(manifest, Manifest):
                self._look_up(shard.name for shard in manifest.shards)

    @property
    def name(self) -> str:
        return super().name.partition("?")[0]

    def path_of(self, name: str) -> str:
        return self._urls.get(name) or storage.join(self.path, quote(name, errors=_ODD_BYTES))

    def index_names(self, stem: str, manifest: Manifest) -> set[str]:
        names = [name for name in manifest.sidecars if name.startswith(f"{stem}.index/")]
        with suppress(PermissionError):
            return {name.rpartition("/")[2] for name in self._sizes(names)}
        return set()

    def numbering_gaps(self, names: Iterable[str]) -> Iterator[Gap]:
        for gap in super().numbering_gaps(names):
            with suppress(PermissionError):
                if storage.info(gap.path) is None:
                    yield gap

    def _is_output(self, output: Output) -> bool:
        return self.extension_of(output.stem) is not None and self.could_be_output(output)

    def _look_up(self, names: Iterable[str]) -> None:
        self.files |= self._sizes([name for name in names if name not in self.files])

    def _sizes(self, names: list[str]) -> dict[str, int]:
        entries = storage.store_for(self.path).each(storage.info, map(self.path_of, names))
        return {name: entry.size for name, entry in zip(names, entries, strict=True) if entry}


def web_folders(urls: Iterable[str]) -> dict[str, tuple[WebFolder, str]]:
    """Return the folder of each URL, and its name there."""
    groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for url in urls:
        path, name = storage.split(url)
        name = unquote(name.partition("?")[0], errors=_ODD_BYTES) or FOLDER_STEM
        # Two URLs that differ only in their queries are two files.
        is_taken = groups[path, ""].get(name, url) != url
        groups[path, url if is_taken else ""][name] = url
    found: dict[str, tuple[WebFolder, str]] = {}
    for (path, _), named in groups.items():
        _, mark, query = next(iter(named.values())).partition("?")
        folder = WebFolder(path + mark + query, named)
        found |= {url: (folder, name) for name, url in named.items()}
    return found


def _possible_stems(name: str) -> list[str]:
    """Return the stems whose manifest may list a file: 'a' and 'a-train' for 'a-train.rec'."""
    if name.endswith(MANIFEST_SUFFIX):
        return []
    stem = Output.from_name("", without_numbering(name)).stem
    return [stem[: end.start()] for end in re.finditer("(?<=.)(-|$)", stem)]

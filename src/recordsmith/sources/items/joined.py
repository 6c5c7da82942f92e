"""Joins the items of several sources into one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, Header
from recordsmith.options import Shape
from recordsmith.sources.items import Items, Outcomes
from recordsmith.sources.tree.files import Numbers

T = TypeVar("T")


@dataclass(frozen=True)
class JoinedItems:
    parts: tuple[Items, ...]
    prefixes: tuple[bytes, ...]
    owners: Numbers
    """Each item has the number of its part. The items of a part keep their order."""

    @classmethod
    def of(cls, parts: Sequence[Items], prefixes: Sequence[bytes]) -> "JoinedItems":
        owners = np.repeat(np.arange(len(parts)), [*map(len, parts)])
        return cls(tuple(parts), tuple(prefixes), owners)

    @property
    def shape(self) -> Shape | None:
        shapes = {part.shape for part in self.parts}
        return shapes.pop() if len(shapes) == 1 else None

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, numbers: Numbers) -> "JoinedItems":
        used, owners = np.unique(self.owners[numbers], return_inverse=True)
        within = self._numbers_within[numbers]
        parts = (self.parts[old].take(within[owners == new]) for new, old in enumerate(used))
        return JoinedItems(tuple(parts), tuple(self.prefixes[old] for old in used), owners)

    @cached_property
    def _numbers_within(self) -> Numbers:
        return self._merged(np.arange(len(part)) for part in self.parts)

    def sources(self) -> list[bytes]:
        pairs = zip(self.parts, self.prefixes, strict=True)
        return [*self.interleaved([prefix + n for n in part.sources()] for part, prefix in pairs)]

    def sizes(self) -> Numbers:
        return self._merged(part.sizes() for part in self.parts)

    def listing(self) -> Iterator[bytes]:
        yield ascii(self.prefixes).encode() + self.owners.astype("<i8").tobytes()
        yield from chain.from_iterable(part.listing() for part in self.parts)

    def stamps(self) -> bytes:
        own = ascii(self.prefixes).encode() + self.owners.tobytes()
        return b"\0".join([own, *(part.stamps() for part in self.parts)])

    def is_jpeg_or_png(self) -> bool:
        return all(part.is_jpeg_or_png() for part in self.parts)

    def headers(self) -> Iterator[Header | None]:
        return self.interleaved(part.headers() for part in self.parts)

    def contents(self) -> list[bytes]:
        return [*self.interleaved(part.contents() for part in self.parts)]

    def images(self, contents: list[bytes]) -> Array:
        return self._merged(
            part.images([contents[n] for n in places.tolist()]) for places, part in parts_of(self)
        )

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        results = [part.encoded(settings, max_pixels) for part in self.parts]
        contents = [*self.interleaved(contents for contents, _ in results)]
        return contents, self.interleaved(outcomes for _, outcomes in results)

    def interleaved(self, by_part: Iterable[Iterable[T]]) -> Iterator[T]:
        """Yield a value for each item from its part's iterable, drawn only when it is needed."""
        iterators = [*map(iter, by_part)]
        return (next(iterators[owner]) for owner in self.owners.tolist())

    def _merged(self, by_part: Iterable[Array]) -> Array:
        values = np.concatenate([*by_part] or [np.empty(0, np.int64)])
        merged = np.empty_like(values)
        merged[np.argsort(self.owners, kind="stable")] = values
        return merged


def parts_of(items: Items) -> list[tuple[Numbers, Items]]:
    """Return each source's items, paired with their places among all the items."""
    if not isinstance(items, JoinedItems):
        return [(np.arange(len(items)), items)]
    return [(np.flatnonzero(items.owners == n), part) for n, part in enumerate(items.parts)]

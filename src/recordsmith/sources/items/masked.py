"""Defines the items of image files that each have a mask file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import xxhash

from recordsmith.errors import DataError
from recordsmith.images.pipeline import MaskFile
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage
from recordsmith.sources.items import FileItems, Outcomes
from recordsmith.sources.tree.cache import Cache, Cached
from recordsmith.sources.tree.files import Numbers


def mask_hash(content: bytes) -> int:
    return xxhash.xxh3_64_intdigest(content) >> 1


@dataclass(frozen=True, kw_only=True)
class MaskedItems(FileItems):
    """Their contents are the images alone, so a copy is recognised whatever its mask."""

    masks: FileItems
    hashes: Numbers
    """Each mask had this hash when its values were listed."""
    decoded: Cached

    @classmethod
    def of(cls, images: FileItems, masks: FileItems) -> "MaskedItems":
        """Return the pairs. Their hashes are set once the masks have been read."""
        unread = np.zeros(len(masks), np.int64)
        own = images.reader, images.files, images.depth, images.names, images.hidden
        nothing = Cached(Cache(), np.zeros((len(masks), 3), np.int64))
        return cls(*own, masks=masks, hashes=unread, decoded=nothing)

    def take(self, numbers: Numbers) -> "MaskedItems":
        images = super().take(numbers)
        return replace(
            self,
            files=images.files,
            names=images.names,
            masks=self.masks.take(numbers),
            hashes=self.hashes[numbers],
            decoded=self.decoded.take(numbers),
        )

    def listing(self) -> Iterator[bytes]:
        yield from (name + b"\0" for name in self.sources())
        yield self.hashes.astype("<i8").tobytes()

    def stamps(self) -> bytes:
        return super().stamps() + self.hashes.tobytes()

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        contents, images = super().encoded(settings, max_pixels)
        return contents, (
            image if isinstance(image, BadImage) else image._replace(mask=mask)
            for image, mask in zip(images, self._mask_files(), strict=True)
        )

    def _mask_files(self) -> Iterator[MaskFile]:
        rows = zip(self.masks.files.names, self.masks.contents(), self.hashes.tolist(), strict=True)
        for (name, content, listed), decoded in zip(rows, self.decoded.results(), strict=True):
            if mask_hash(content) != listed:
                raise DataError(f"{name} changed while it was read", advice="Pack again.")
            yield MaskFile(f"its mask {name.removeprefix(self.masks.hidden)}", content, decoded)

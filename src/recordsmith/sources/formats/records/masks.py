"""The masks of records, which take the same way as masks from files."""

import numpy as np

from recordsmith.images.encode import to_png
from recordsmith.images.pipeline import EncodedImage, MaskFile
from recordsmith.images.runs import Runs
from recordsmith.images.types import BadImage
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.masks import Mask, decode_mask
from recordsmith.schema.stored import IGNORED


def labels_in(mask: Mask, max_pixels: int) -> tuple[int, ...]:
    """Empty for a bad mask, which is reported when its record is encoded."""
    try:
        values = np.unique(Runs.of(decode_mask(mask, max_pixels)).values)
    except RecordFault:
        return ()
    return tuple(values[values != IGNORED].tolist())


def with_mask(image: EncodedImage, mask: Mask, max_pixels: int, *, is_ours: bool) -> EncodedImage:
    """Other people's masks may be of any format that readers take. Raises BadImage."""
    try:
        content = mask.content if is_ours else to_png(decode_mask(mask, max_pixels)[..., None])
    except RecordFault as fault:
        raise BadImage(str(fault)) from None
    # A record's mask lies as its image is stored, whatever EXIF says of that.
    transform = image.transform._replace(orientation=1)
    return image._replace(mask=MaskFile("its mask", content), transform=transform)

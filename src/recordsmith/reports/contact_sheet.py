"""A labelled grid of records' images."""

import io
import math

from PIL import Image, ImageDraw, ImageFont

from recordsmith.dataset.samples import Sample, samples_at
from recordsmith.errors import DataError
from recordsmith.inspecting.job import Inspection
from recordsmith.inspecting.options import InspectOptions
from recordsmith.reports.thumbnails import thumbnail
from recordsmith.schema.schema import NumbersField
from recordsmith.schema.targets import in_words
from recordsmith.text import dimensions, printable

_SIDE, _GAP, _CAPTION = 128, 8, 30
_COLUMNS = 8


def render_contact_sheet(inspection: Inspection, options: InspectOptions) -> bytes:
    samples = samples_at(inspection._places, inspection._schema, options)
    cells = [
        (thumbnail(sample.pixels, _SIDE), _caption(sample, inspection))
        for sample in samples
        if sample.pixels is not None
    ]
    if not cells:
        raise DataError(
            f"--preview: no image of {inspection.dataset} can be decoded",
            advice="If there are images, say how to read them: --image-key, --shape, --dtype.",
        )
    columns = min(len(cells), max(_COLUMNS, math.isqrt(len(cells))))
    width, height = _SIDE + _GAP, _SIDE + _GAP + _CAPTION
    size = columns * width + _GAP, math.ceil(len(cells) / columns) * height + _GAP
    sheet = Image.new("RGB", size, "#f4f4f4")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for number, (pixels, caption) in enumerate(cells):
        left, top = _GAP + number % columns * width, _GAP + number // columns * height
        corner = left + (_SIDE - pixels.shape[1]) // 2, top + (_SIDE - pixels.shape[0]) // 2
        sheet.paste(Image.fromarray(pixels), corner)
        for line, text in enumerate(caption):
            while pen.textlength(text, font) > _SIDE:
                text = text[:-3] + ".."
            pen.text((left, top + _SIDE + 2 + 14 * line), text, ("#111", "#666")[line], font)
    content = io.BytesIO()
    is_jpeg = str(options.preview).lower().endswith((".jpg", ".jpeg"))
    sheet.save(content, "JPEG" if is_jpeg else "PNG")
    return content.getvalue()


def _caption(sample: Sample, inspection: Inspection) -> tuple[str, str]:
    assert sample.pixels is not None
    classes, schema = inspection.classes, inspection._schema

    def name_of(label: int) -> str:
        return (
            f"{label} {classes.get(label, '')}" if schema.label else classes.get(label, str(label))
        )

    name = in_words(sample.target, schema.target, name_of) or "no label"
    if isinstance(schema.target, NumbersField) and isinstance(sample.target, tuple):
        name = ",  ".join(f"{value:.4g}" for value in sample.target)  # Their names would not fit.
    shape = dimensions(sample.pixels.shape).replace("×", "x")  # The built-in font lacks it.
    remark = f"guess: {shape}" if sample.is_guess else f"#{sample.place.record}  {shape}"
    return printable(name)[:60], remark

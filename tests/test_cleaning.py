"""The recipe of docs/cleaning.md, as it stands there."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from tests.support import by_source, commands_in, noise, page, run


def scene(seed):
    """Detail at several scales, as in a photograph."""
    sides = (5, 12, 40, 120)
    layers = [Image.fromarray(noise(seed * 9 + n, (n, n, 3))) for n in sides]
    enlarged = [np.asarray(layer.resize((320, 240), Image.BICUBIC)) for layer in layers]
    return Image.fromarray(np.uint8(np.average(enlarged, 0, (5, 3, 2, 2))))


@pytest.mark.parametrize("source", ["images", "images/labels.csv"])
def test_three_commands_give_a_dataset_that_passes_the_strictest_gate(source):
    def save(image, folder, name, **options):
        Path("images", folder).mkdir(parents=True, exist_ok=True)
        image.save(f"images/{folder}/{name}.jpg", **options)

    for n in range(40):
        folder = ("cat", "dog")[n % 2]
        save(scene(n), folder, n, quality=92)
        if n < 8:
            save(scene(n).resize((160, 120)), folder, f"{n}-small", quality=70)
    save(scene(50).point(lambda value: value // 8), "cat", "dark")
    save(scene(30).resize((640, 480)).point(lambda value: value // 8), "cat", "large-but-dark")
    save(scene(51).filter(ImageFilter.GaussianBlur(8)), "dog", "blurred")
    shutil.copy("images/cat/20.jpg", "images/dog/mislabelled.jpg")
    rows = [f"{p.parent.name}/{p.name},{p.parent.name}\n" for p in Path("images").glob("*/*.jpg")]
    Path("images/labels.csv").write_text("path,label\n" + "".join(sorted(rows)))

    commands = commands_in(page("cleaning.md"))
    first, check, second, gate = ([*command, "--workers", 1] for command in commands)
    assert run("pack", source, *first[2:]).code == 0
    checked = run(*check, "--json")
    assert run(*gate).code == 1
    assert (checked.code, "near-leakage" in checked.json["finding_counts"]) == (0, False)
    assert run("pack", source, *second[2:]).code == 0
    assert run(*gate).code == 0
    originals = {f"{('cat', 'dog')[n % 2]}/{n}.jpg" for n in range(40) if n != 20}
    assert set(by_source("*.tfrecords*", "out")) == originals

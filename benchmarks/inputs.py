"""Generates the benchmarks' inputs: python -m benchmarks.inputs KIND FOLDER [FROM]"""

import json
import os
import shutil
import sys
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

CLASSES = 5


def texture(random, height, width):
    """Noise at several scales, which costs a JPEG decoder about what a photograph does."""
    total = np.full((height, width, 3), 120.0)
    for cell, strength in ((90, 45), (24, 22), (6, 12), (2, 7)):
        coarse = random.normal(128, 32, (height // cell + 2, width // cell + 2, 3)).clip(0, 255)
        smooth = Image.fromarray(coarse.astype(np.uint8)).resize((width, height), Image.BICUBIC)
        total += (np.asarray(smooth) - 128.0) * strength / 32
    return total.clip(0, 255).astype(np.uint8)


def place(folder, number, extension, classes=CLASSES):
    path = folder / f"class{number % classes:03}" / f"{number:07}.{extension}"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def photos(folder, size=None):
    """As large as TensorFlow's flowers, or of one size such as 480x640."""
    random = np.random.default_rng(0)
    scene = texture(random, 1600, 1600)
    for number in range(3600):
        height, width = ((333, 500), (240, 320), (213, 320), (320, 240))[number % 4]
        height, width = map(int, size.split("x")) if size else (height, width)
        top, left = random.integers(min(1000, 1600 - width), size=2)
        view = scene[top : top + height, left : left + width]
        Image.fromarray(view).save(place(folder, number, "jpg"), quality=95)


def cifar(folder):
    random = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(texture(random, 800, 800), (32, 32), (0, 1))
    corners = random.permutation(700 * 700)[:60_000].reshape(6, -1)
    folder.mkdir(parents=True)
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    for name, chosen in zip(names, corners, strict=True):
        planes = windows[chosen // 700, chosen % 700].reshape(len(chosen), -1)
        labels = random.integers(10, size=(len(chosen), 1), dtype=np.uint8)
        np.hstack([labels, planes]).tofile(folder / name)


def cifar_rows(cifar_folder):
    batches = sorted(Path(cifar_folder).glob("*.bin"))
    return np.concatenate([np.fromfile(path, np.uint8) for path in batches]).reshape(-1, 3073)


def arrays(folder, cifar_folder):
    """As Keras has them."""
    rows = cifar_rows(cifar_folder)
    x, y = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy(), rows[:, :1]
    named = {
        "x_train": x[:50_000],
        "y_train": y[:50_000],
        "x_test": x[50_000:],
        "y_test": y[50_000:],
    }
    folder.mkdir(parents=True)
    np.savez(folder / "plain.npz", **named)
    np.savez_compressed(folder / "compressed.npz", **named)


def small_pngs(folder, cifar_folder):
    for number, row in enumerate(cifar_rows(cifar_folder)[:50_000]):
        image = row[1:].reshape(3, 32, 32).transpose(1, 2, 0)
        Image.fromarray(image).save(place(folder, number, "png"))


def large_photos(folder, photos_folder):
    """Mosaics of the ordinary photographs, so that the detail is real where those are."""
    paths, random = sorted(Path(photos_folder).glob("*/*")), np.random.default_rng(0)
    for number in range(100):
        mosaic = Image.new("RGB", (4000, 3000))
        for tile in range(16):
            with Image.open(paths[random.integers(len(paths))]) as photo:
                mosaic.paste(photo.resize((1000, 750)), (tile % 4 * 1000, tile // 4 * 750))
        mosaic.save(place(folder, number, "jpg"), quality=92)


def tiny_files(folder, count):
    random = np.random.default_rng(0)
    for number in range(int(count)):
        content = imagecodecs.png_encode(random.integers(256, size=(16, 16, 3), dtype=np.uint8))
        place(folder, number, "png", classes=100).write_bytes(content)


def boxes(folder, photos_folder):
    """The photographs in each format, with seven boxes each, as COCO has on average."""
    random, document = np.random.default_rng(0), {"images": [], "annotations": []}
    table = ["filename,class,xmin,ymin,xmax,ymax"]
    for name in (
        "coco/images",
        "voc/images",
        "voc/xml",
        "yolo/images",
        "yolo/labels",
        "csv/images",
    ):
        (folder / name).mkdir(parents=True)
    for number, path in enumerate(sorted(Path(photos_folder).glob("*/*"))):
        name, objects, rows = f"{number}{path.suffix}", "", ""
        for kind in ("coco", "voc", "yolo", "csv"):
            _link_or_copy(path, folder / kind / "images" / name)
        with Image.open(path) as photo:
            width, height = photo.size
        document["images"].append(
            {"id": number, "file_name": name, "width": width, "height": height}
        )
        halves = CLASSES, *(width // 2, height // 2) * 2
        for label, x, y, w, h in random.integers(1, halves, (7, 5)).tolist():
            document["annotations"].append(
                {"image_id": number, "category_id": label, "bbox": [x, y, w, h]}
            )
            table.append(f"{name},class{label},{x},{y},{x + w},{y + h}")
            fractions = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            rows += "{} {:f} {:f} {:f} {:f}\n".format(label, *fractions)
            objects += (
                f"<object><name>class{label}</name><pose>Unspecified</pose><truncated>0</truncated>"
                f"<difficult>0</difficult><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
                f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            )
        size = f"<size><width>{width}</width><height>{height}</height></size>"
        (folder / f"voc/xml/{number}.xml").write_text(f"<annotation>{size}{objects}</annotation>")
        (folder / f"yolo/labels/{number}.txt").write_text(rows)
    (folder / "coco/instances.json").write_text(json.dumps(document))
    (folder / "yolo/data.yaml").write_text("train: images\nnames: [a, b, c, d, e]")
    (folder / "csv/boxes.csv").write_text("\n".join(table))


def masks(folder, photos_folder):
    """A third of the photographs, each with a mask of rounded regions in each kind of PNG."""
    random = np.random.default_rng(0)
    palette = bytes([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128])
    for kind in ("palette", "colour"):
        (folder / kind / "images").mkdir(parents=True)
        (folder / kind / "masks").mkdir()
    for number, path in enumerate(sorted(Path(photos_folder).glob("*/*"))[::3]):
        with Image.open(path) as photo:
            coarse = Image.fromarray(random.integers(256, size=(4, 5), dtype=np.uint8))
            mask = coarse.resize(photo.size, Image.BICUBIC).point(lambda v: v * CLASSES // 256)
        mask.putpalette(palette)
        for kind, picture in ("palette", mask), ("colour", mask.convert("RGB")):
            _link_or_copy(path, folder / kind / "images" / f"{number}{path.suffix}")
            picture.save(folder / kind / "masks" / f"{number}.png")


def _link_or_copy(path, target):
    """A symbolic link would cost a look-up that the files in class folders do not."""
    try:
        os.link(path, target)
    except OSError:
        shutil.copyfile(path, target)


def large_coco(folder):
    """As large as instances_train2017.json. The images are links to a few small files."""
    random, images, polygons = np.random.default_rng(0), 118_000, 860_000
    (folder / "train2017").mkdir(parents=True)
    names = [f"{number:012}.jpg" for number in range(images)]
    for number, name in enumerate(names):
        if number % 500:
            os.link(
                folder / "train2017" / names[number - number % 500], folder / "train2017" / name
            )
        else:
            Image.new("RGB", (640, 480)).save(folder / "train2017" / name)
    outlines = [json.dumps([random.uniform(100, 400, 48).round(2).tolist()]) for _ in range(999)]
    with open(folder / "instances_train2017.json", "w") as file:
        rows = [
            {"file_name": name, "height": 480, "width": 640, "id": n}
            for n, name in enumerate(names)
        ]
        file.write(f'{{"images": {json.dumps(rows)}, "annotations": [')
        for n in range(polygons):
            file.write(
                f'{"," * (n > 0)}{{"segmentation": {outlines[n % 999]}, "area": {n % 999}.1057, '
                f'"iscrowd": 0, "image_id": {n * 7919 % images}, "category_id": {n % 80 + 1}, '
                f'"bbox": [{n % 300}.07, {n % 200}.93, 138.65, 128.67], "id": {n}}}'
            )
        rows = [{"id": n, "name": f"class{n}"} for n in range(1, 81)]
        file.write(f'], "categories": {json.dumps(rows)}}}')


if __name__ == "__main__":
    kind, target, *more = sys.argv[1:]
    unfinished = Path(f"{target}.unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    makers = photos, cifar, arrays, small_pngs, large_photos, tiny_files, boxes, masks, large_coco
    {maker.__name__: maker for maker in makers}[kind](unfinished, *more)
    unfinished.rename(target)

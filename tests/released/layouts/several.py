"""Records as a source, and several sources together."""

import recordsmith
from tests.released.cases import pixels, png
from tests.released.layouts import boxes, containers, masks, tables
from tests.released.layouts.writing import (
    arguments,
    class_of,
    class_tree,
    numbered_images,
    picture,
    table,
)
from tests.sources.boxes.datasets import HEIGHT, WIDTH
from tests.sources.masks.helpers import MASK_KEY, SIZE, stripes
from tests.support import example, frame, put, raw_example

CARVED = ("our_records", "their_records_copied", "folders_with_the_same_names", "table_and_folders")


def _pack_first(given):
    recordsmith.pack(output="old/", workers=1, **given)


def _their_records(make, count=9):
    put("theirs/train.tfrecord", frame(*map(make, range(count))))


def our_records():
    class_tree("in/train", range(9))
    class_tree("in/test", range(3))
    _pack_first(arguments())
    return arguments("old/", shards=2)


def our_records_with_kept_columns():
    _pack_first(tables.kept_columns())
    return arguments("old/", only_classes="cat,fox")


def our_boxes_resized():
    _pack_first(boxes.coco_2017())
    return arguments("old/", size=16, fit="contain")


def our_records_and_new_images():
    class_tree("in")
    class_tree("more", range(4), ("ant", "dog"))
    _pack_first(arguments(size=4))
    return arguments(["old/", "more"])


def their_records_copied():
    _their_records(lambda n: raw_example(pixels(n), n % 3, filename=b"%d.png" % n))
    return arguments("theirs")


def their_records_converted():
    def make(n):
        label = {"image/class/label": n % 3, "image/class/text": class_of(n).encode()}
        return example({"image/encoded": picture(n), "weight": n / 2, **label})

    _their_records(make, 6)
    return arguments("theirs", size=4, encoding="raw")


def their_boxes_converted():
    def make(n):
        corners = {"xmin": n / 8, "ymin": 0.25, "xmax": 0.75, "ymax": 1.0}
        return example(
            {
                "image/encoded": picture(n, (HEIGHT, WIDTH, 3)),
                "image/object/class/label": n % 3 + 1,
                "image/object/class/text": class_of(n).encode(),
                **{f"image/object/bbox/{key}": value for key, value in corners.items()},
            }
        )

    _their_records(make, 4)
    return arguments("theirs", task="detection", size=16)


def their_masks_converted():
    def make(n):
        mask = png(stripes(0, 1 + n % 2, 255)[..., None])
        return example({"image/encoded": picture(n, (*SIZE, 3)), MASK_KEY: mask})

    _their_records(make, 4)
    return arguments("theirs", task="segmentation", size=6)


def folders_with_the_same_names():
    class_tree("in")
    class_tree("more", range(6), ("dog", "ant"))
    return arguments(["in", "more"])


def table_and_folders():
    numbered_images("photos")
    table("labels.csv", "file,kind", [(f"{n}.png", class_of(n)) for n in range(6)])
    class_tree("more", range(4), ("dog", "ant"))
    return arguments(["labels.csv", "more"], label_column="kind", images="photos")


def arrays_keep_their_labels():
    containers.npz_of_medmnist()
    class_tree("more", range(4), ("cat", "ant"))
    return arguments(["in.npz", "more"])


def folders_as_splits():
    class_tree("a")
    class_tree("b", range(2))
    numbered_images("c", range(2))
    return arguments({"train": "a", "val": "b", "test": "c"})


def boxes_and_plain_photos():
    boxes.voc("in/images", "in/Annotations", range(5))
    boxes.photos("photos", range(5, 7))
    return arguments({"train": "in", "test": "photos"})


def boxes_of_two_formats():
    boxes.voc("a/images", "a/Annotations", range(4))
    boxes.photos("b", range(4, 7))
    boxes.coco("b/boxes.json", range(4, 7))
    return arguments(["a", "b"])


def masks_and_plain_photos():
    masks.pairs((0, 1, 2))
    numbered_images("photos", range(2), (*SIZE, 3))
    return arguments({"train": "in", "test": "photos"})

"""Label tables, lists, JSON Lines and tables of pixels."""

import json
import shutil

from tests.released.layouts.writing import (
    CLASSES,
    arguments,
    class_of,
    class_tree,
    images,
    lines,
    numbered_images,
    pixel_header,
    pixel_row,
    table,
)

CARVED = (
    "ids_without_extensions",
    "images_elsewhere",
    "list_beside_the_images",
    "split_lists_beside_folders",
    "metadata_in_each_split",
    "in_an_archive",
    "pixels_in_columns",
    "label_lists",
    "numbers",
)


def _labels(numbers=range(9), name="{}.png"):
    return [(name.format(n), class_of(n)) for n in numbers]


def ids_without_extensions():
    numbered_images("in/train_images", range(10))
    table("in/train.csv", "id,breed", _labels(range(8, -1, -1), "{}"))
    return arguments("in/train.csv")


def images_elsewhere():
    numbered_images("photos", range(9))
    table("in/labels.tsv", "Shot,Kind", _labels(), "\t")
    return arguments("in/labels.tsv", images="photos", path_column="Shot", label_column="Kind")


def as_a_spreadsheet_saves_it():
    numbered_images("in/img")
    classes = ("bär", "écureuil")
    rows = [f"img\\{n}.png ; {classes[n % 2]};{'train' if n else 'Valid'}" for n in range(6)]
    rows = ["My animals", "", "File Name;Class;Subset", "# Checked twice", *rows, ";;"]
    lines("in/labels.csv", (f"{row}\r" for row in rows), "utf-8-sig")
    return arguments("in/labels.csv")


def utf_16():
    numbered_images("in")
    lines(
        "in/labels.csv", ["file,label", *(f"{n}.png,{'猫犬'[n % 2]}" for n in range(6))], "utf-16"
    )
    return arguments("in/labels.csv")


def named_encoding():
    numbered_images("in")
    lines("in/labels.csv", ["file,label", *(f"{n}.png,{'猫犬'[n % 2]}" for n in range(6))], "gbk")
    return arguments("in/labels.csv", text_encoding="gbk")


def yes_and_no_as_splits():
    numbered_images("in/images")
    rows = [(f"{n}.png", n % 2 * 2 - 1, n > 3) for n in range(6)]
    table("in/labels.csv", "file,label,is_valid", rows)
    return arguments("in/labels.csv", split_column="is_valid")


def named_numbers_and_paths_of_another_machine():
    numbered_images("pets/all")
    table(
        "pets/labels.csv",
        "path,target",
        [(f"/home/x/pets/all/{n}.png", n % 3 * 1.0) for n in range(6)],
    )
    lines("classes.txt", CLASSES)
    return arguments("pets/labels.csv", classes="classes.txt")


def images_in_several_folders():
    numbered_images("in/part_1", range(3))
    numbered_images("in/part_2", range(3, 6))
    table("in/labels.csv", "image_id,label", _labels(range(6), "{}"))
    return arguments("in/labels.csv")


def bad_rows_skipped():
    numbered_images("in")
    table("in/labels.csv", "file,label", [*_labels(range(6)), ("gone.png", "cat")])
    return arguments("in/labels.csv", on_error="skip")


def pattern_on_a_table():
    names = [f"{class_of(n)}_{n}.png" for n in range(6)]
    images(f"in/{name}" for name in names)
    lines("in/files.csv", ["file", *names])
    return arguments("in/files.csv", label_pattern="^([a-z]+)_")


def stacks():
    images((f"in/train/{n}_{c}.png" for n in range(4) for c in ("red", "green")), (4, 4, 1))
    table("in/train.csv", "Id,Target", [(n, f"{n} 5") for n in range(4)])
    return arguments("in/train.csv", stack_channels="red,green", task="multi-label")


def sample_submission():
    numbered_images("in/train")
    numbered_images("in/test", range(3))
    table("in/train.csv", "id,label", _labels(range(6), "{}"))
    table("in/sample_submission.csv", "id,label", [(n, "cat") for n in range(3)])
    return arguments({"train": "in/train.csv", "test": "in/sample_submission.csv"})


def list_beside_the_images():
    images(f"in/images/Breed_{n}.png" for n in range(9))
    table("in/annotations/list.txt", "", [(f"Breed_{n}", n % 3 + 1, 1, 2) for n in range(9)], " ")
    return arguments("in/annotations/list.txt", label_column="2")


def list_with_spaces_in_labels():
    numbered_images("in")
    lines("in/list.txt", (f"{n}.png {('golden retriever', 'pug')[n % 2]}" for n in range(6)))
    return arguments("in/list.txt")


def list_with_the_label_first():
    numbered_images("in")
    table("in/list.csv", "", [(label, name) for name, label in _labels(range(6))])
    return arguments("in/list.csv")


def list_with_splits():
    numbered_images("in")
    rows = [(f"{n}.png", class_of(n), "train" if n < 4 else "test") for n in range(6)]
    table("in/list.txt", "", rows, " ")
    return arguments("in/list.txt")


def list_of_paths_of_different_depths():
    lines("in/list.txt", class_tree("in", classes=("church/indoor", "church/outdoor", "beach")))
    return arguments("in/list.txt")


def split_lists_beside_folders():
    names = [name.removesuffix(".png") for name in class_tree("in/images", range(12))]
    lines("in/meta/train.txt", names[:9])
    lines("in/meta/test.txt", names[9:])
    return arguments()


def split_lists_as_sources():
    split_lists_beside_folders()
    return arguments({"train": "in/meta/train.txt", "test": "in/meta/test.txt"})


def holdout_list_beside_folders():
    lines("in/holdout.txt", class_tree("in", range(9))[6:])
    return arguments()


def split_lists_beside_a_table():
    numbered_images("in/images", range(9))
    table("in/labels.csv", "file,label", _labels())
    lines("in/train.txt", (f"{n}.png" for n in range(6)))
    lines("in/val.txt", (f"{n}.png" for n in range(6, 9)))
    return arguments("in/labels.csv")


def table_of_splits_beside_folders():
    names = class_tree("in/images", range(9))
    rows = zip(names, (0, 0, 0, 0, 0, 0, 1, 1, 2), strict=True)
    table("in/list_eval_partition.csv", "image_id,partition", rows)
    return arguments()


def list_labels_one_split():
    images(f"in/train/{class_of(n)}/images/{n}.png" for n in range(6))
    numbered_images("in/val/images", range(6, 9))
    rows = [(*row, 0, 0, 3, 3) for row in _labels(range(6, 9))]
    table("in/val/val_annotations.txt", "", rows, "\t")
    return arguments()


def metadata_in_each_split():
    for split, numbers in ("train", range(9)), ("test", range(3)):
        numbered_images(f"in/{split}", numbers)
        rows = ({"file_name": name, "label": label} for name, label in _labels(numbers))
        lines(f"in/{split}/metadata.jsonl", map(json.dumps, rows))
    return arguments()


def metadata_overrules_batches():
    names = class_tree("in/train", classes=("first", "second"))
    table(
        "in/train/metadata.csv", "file_name,label", [(f, class_of(n)) for n, f in enumerate(names)]
    )
    return arguments()


def in_an_archive():
    numbered_images("in/pets/images", range(9))
    table("in/pets/labels.csv", "file,label", _labels())
    shutil.make_archive("pets", "zip", "in")
    return arguments("pets.zip")


def pixels_in_columns():
    table("in/train.csv", f"label,{pixel_header()}", [(n % 3, *pixel_row(n)) for n in range(9)])
    table("in/test.csv", pixel_header(), [pixel_row(n) for n in range(9, 12)])
    return arguments()


def pixels_in_one_cell():
    usage = ["Training"] * 4 + ["PublicTest", "PrivateTest"]
    rows = [(n % 3, " ".join(map(str, pixel_row(n))), usage[n]) for n in range(6)]
    table("in/fer.csv", "emotion,pixels,Usage", rows)
    return arguments("in/fer.csv")


def pixels_without_a_header():
    table("in/digits.csv", "", [(*pixel_row(n), n % 3) for n in range(6)])
    return arguments("in/digits.csv", label_column="65")


def one_hot_columns():
    for split, numbers in ("train", range(6)), ("valid", range(3)):
        numbered_images(f"in/{split}", numbers)
        rows = [(f"{n}.png", *(int(n % 3 == k) for k in range(3))) for n in numbers]
        table(f"in/{split}/_classes.csv", "filename,dog,cat,fox", rows, ", ")
    return arguments()


def label_columns():
    numbered_images("in")
    rows = [(f"{n}.png", *(n >> bit & 1 or -1 for bit in range(3))) for n in range(6)]
    table("in/attributes.csv", "file,smiling,hat,glasses", rows)
    return arguments("in/attributes.csv")


def label_lists():
    numbered_images("in", range(9))
    tags = ["red|very round", "red", "", "very round|blue", "blue"]
    table("in/tags.csv", "file,tags", [(f"{n}.png", tags[n % 5]) for n in range(9)])
    return arguments("in/tags.csv", task="multi-label")


def row_for_each_label():
    numbered_images("in", range(4))
    table("in/tags.csv", "file,label", [(f"{n % 4}.png", class_of(n)) for n in range(7)])
    return arguments("in/tags.csv", task="multi-label")


def vectors_in_json_lines():
    numbered_images("in")
    rows = ({"file": f"{n}.png", "labels": [n & 1, n >> 1 & 1, n >> 2]} for n in range(6))
    lines("in/tags.jsonl", map(json.dumps, rows))
    return arguments("in/tags.jsonl", task="multi-label")


def numbers():
    numbered_images("in", range(9))
    rows = [(f"{n}.png", f"{n},5", f"{n - 4}E-01", n % 2) for n in range(9)]
    table("in/sizes.csv", "file,area,angle,fold", rows, ";")
    return arguments("in/sizes.csv", task="regression", label_column="area,angle")


def kept_columns():
    numbered_images("in")
    rows = [(f"{n}.png", class_of(n), n or "", n / 4, f"00{n}", "x") for n in range(6)]
    table("in/labels.csv", "file,label,age,weight,maker,note", rows)
    return arguments("in/labels.csv", keep_columns="maker,age,weight")


def grouped():
    numbered_images("in", range(12))
    rows = [(f"{n}.png", CLASSES[n // 2 % 2], f"p{n // 2}") for n in range(12)]
    table("in/labels.csv", "file,label,patient", rows)
    return arguments("in/labels.csv", group_column="patient", folds=2, group_similar=False)

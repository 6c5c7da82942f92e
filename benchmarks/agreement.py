"""Whether two outputs hold the same records: python -m benchmarks.agreement OURS THEIRS

The names of the peer's records are in THEIRS.json. Prints the largest difference in
any pixel, and fails if a label or a record differs.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf


def examples(pattern):
    compression = "GZIP" if ".gz" in pattern else ""
    for payload in tf.data.TFRecordDataset(tf.io.gfile.glob(pattern), compression):
        features = tf.train.Example.FromString(payload.numpy()).features.feature
        image = np.frombuffer(features["image_raw"].bytes_list.value[0], np.uint8)
        yield features["source"].bytes_list.value, features["label"].int64_list.value[0], image


if __name__ == "__main__":
    ours = {source[0].decode(): rest for source, *rest in examples(sys.argv[1])}
    names, largest = json.loads(Path(f"{sys.argv[2]}.json").read_text()), 0
    for name, (_, label, image) in zip(names, examples(sys.argv[2]), strict=True):
        our_label, our_image = ours.pop(name)
        if our_label != label:
            sys.exit(f"{name} has label {our_label}, and {label} in the peer's output")
        largest = max(largest, int(np.abs(our_image.astype(np.int16) - image).max()))
    if ours:
        sys.exit(f"the peer lacks {len(ours)} records")
    print(largest)

"""What the TensorFlow Model Garden makes of records, as JSON. `test_peers.py` runs this.

python tests/model_garden.py detection|segmentation|classification SHARD
"""

import importlib.util
import json
import sys

import tensorflow as tf

# The `__init__` of each imports all models and their dependencies. The readers need none of them.
for package in "official.core", "official.vision", "official.vision.configs":
    sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))

from official.vision.dataloaders import (  # noqa: E402
    classification_input,
    retinanet_input,
    segmentation_input,
    tf_example_decoder,
)


def detection(record):
    decoded = tf_example_decoder.TfExampleDecoder().decode(record)
    parser = retinanet_input.Parser([64, 64], 3, 5, 1, [1.0], 4.0, dtype="float32")
    parser.parse_fn(is_training=True)(dict(decoded))
    _, labels = parser.parse_fn(is_training=False)(dict(decoded))
    return decoded | {"source_id": labels["groundtruths"]["source_id"]}


def segmentation(record):
    decoded = segmentation_input.Decoder().decode(record)
    size = [int(decoded[f"image/{side}"]) for side in ("height", "width")]
    _, labels = segmentation_input.Parser(size).parse_fn(is_training=False)(decoded)
    return {"mask": labels["masks"][..., 0], "valid": labels["valid_masks"][..., 0]}


def classification(record):
    decoded = classification_input.Decoder().decode(record)
    image, label = classification_input.Parser([8, 8], 2).parse_fn(is_training=False)(decoded)
    return {"image": image, "label": label}


task, shard = sys.argv[1:]
read = {"detection": detection, "segmentation": segmentation, "classification": classification}
found = map(read[task], tf.data.TFRecordDataset(shard))
print(json.dumps([{key: value.numpy().tolist() for key, value in one.items()} for one in found]))

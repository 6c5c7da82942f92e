"""From a COCO, VOC, YOLO or CSV dataset to a batch of boxes as Keras' detectors take it.

python examples/boxes_for_keras.py SOURCE data/boxes.tfrecords
"""

import sys

import keras

import recordsmith
import recordsmith.tf

SIDE = 320


def in_pixels(images, targets):
    """Keras calls the loader's format rel_yxyx, and by default expects yxyx."""
    boxes = keras.utils.bounding_boxes.convert_format(
        targets["boxes"], "rel_yxyx", "yxyx", height=SIDE, width=SIDE
    )
    return images, {"boxes": boxes, "labels": targets["labels"]}


source, records = sys.argv[1:3]
recordsmith.pack(source, records, channels=3)
classes = recordsmith.Dataset(records).classes
train = recordsmith.tf.load(records, size=SIDE, fit="contain", batch_size=4).map(in_pixels)

images, targets = next(train.as_numpy_iterator())
print(f"images {images.shape}, boxes {targets['boxes'].shape}, labels {targets['labels'].shape}")
for number, (boxes, labels) in enumerate(zip(targets["boxes"], targets["labels"], strict=True)):
    is_object = labels != -1  # The rest is padding, for Keras too.
    for box, label in zip(boxes[is_object], labels[is_object], strict=True):
        print(f"image {number}: {classes[label]} at {[round(side) for side in box]}")

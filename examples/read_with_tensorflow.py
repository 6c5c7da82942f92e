"""Read records that were packed with the default options, using nothing but TensorFlow.

python examples/read_with_tensorflow.py "data/out-train.tfrecords*"
"""

import sys

import tensorflow as tf

FEATURES = {
    "image_raw": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
    "height": tf.io.FixedLenFeature([], tf.int64),
    "width": tf.io.FixedLenFeature([], tf.int64),
    "channels": tf.io.FixedLenFeature([], tf.int64),
}


def parse(serialized):
    record = tf.io.parse_single_example(serialized, FEATURES)
    shape = record["height"], record["width"], record["channels"]
    return tf.reshape(tf.io.decode_raw(record["image_raw"], tf.uint8), shape), record["label"]


files = sorted(tf.io.gfile.glob(sys.argv[1]))
for image, label in tf.data.TFRecordDataset(files).map(parse).take(5):
    print(f"label {label}, shape {image.shape}, mean {image.numpy().mean():.2f}")

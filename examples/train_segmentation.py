"""From images and their masks to a small Keras model that gives each pixel a class.

python examples/train_segmentation.py FOLDER data/masks.tfrecords [EPOCHS]
"""

import sys

import keras
from keras import layers

import recordsmith
import recordsmith.tf
from recordsmith.tf import Flip, RandomCrop

source, records = sys.argv[1:3]
epochs = int(sys.argv[3]) if len(sys.argv) > 3 else 30

recordsmith.pack(source, records, channels=3)
classes = recordsmith.Dataset(records).classes
train = recordsmith.tf.load(
    records,
    size=96,
    fit="contain",
    batch_size=4,
    shuffle=True,
    augment=[RandomCrop(8), Flip()],
    normalize="per-image",
)

images = keras.Input((96, 96, 3))
fine = layers.Conv2D(16, 3, padding="same", activation="relu")(images)
coarse = layers.Conv2D(32, 5, strides=4, padding="same", activation="relu")(fine)
both = layers.Concatenate()([fine, layers.UpSampling2D(4)(coarse)])
model = keras.Model(images, layers.Conv2D(len(classes), 1)(both))

# Padding has the class 255, which neither the loss nor the metric may count.
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255)
overlap = keras.metrics.MeanIoU(len(classes), ignore_class=255, sparse_y_pred=False)
model.compile(keras.optimizers.Adam(0.005), loss, metrics=[overlap])
history = model.fit(train, epochs=epochs, verbose=2).history
print(f"mean IoU in the last epoch {history[overlap.name][-1]:.3f}")

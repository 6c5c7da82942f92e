"""Pack CIFAR-10 with a 45,000/5,000 split, and train a Keras model on augmented batches.

python examples/train_cifar10.py cifar-10-binary.tar.gz data/cifar.tfrecords [EPOCHS]
"""

import sys

import keras
from keras import layers

import recordsmith
import recordsmith.tf

source, records = sys.argv[1:3]
epochs = int(sys.argv[3]) if len(sys.argv) > 3 else 30

recordsmith.pack(source, records, split={"val": "10%"})  # 5,000 of the 50,000.
options = {"batch_size": 100, "normalize": "per-image"}
train = recordsmith.tf.load(records, split="train", shuffle=True, augment="cifar", **options)
val = recordsmith.tf.load(records, split="val", **options)
test = recordsmith.tf.load(records, split="test", **options)

model = keras.Sequential([keras.Input((32, 32, 3))])
for filters in 32, 64, 128:
    model.add(layers.Conv2D(filters, 3, padding="same", activation="relu"))
    model.add(layers.MaxPooling2D())
model.add(layers.Flatten())
model.add(layers.Dense(10, activation="softmax"))
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, validation_data=val, epochs=epochs, verbose=2)
print(f"test accuracy {model.evaluate(test, verbose=0)[1]:.4f}")

"""Pack the four IDX files of Fashion-MNIST or MNIST, and train a small Keras model.

python examples/train_fashion_mnist.py FOLDER data/fashion.tfrecords [EPOCHS]
"""

import sys

import keras
from keras import layers

import recordsmith
import recordsmith.tf

source, records = sys.argv[1:3]
epochs = int(sys.argv[3]) if len(sys.argv) > 3 else 5
keras.utils.set_random_seed(0)

recordsmith.pack(source, records)
train = recordsmith.tf.load(records, batch_size=100, shuffle=True, seed=0, normalize="unit")
test = recordsmith.tf.load(records, split="test", batch_size=100, normalize="unit")

model = keras.Sequential(
    [
        keras.Input((28, 28, 1)),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(64, activation="relu"),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=epochs, verbose=2)
print(f"test accuracy {model.evaluate(test, verbose=0)[1]:.4f}")

"""From class folders to a trained Keras model, and then a prediction for one file.

python examples/train_and_predict.py FOLDER data/photos.tfrecords new.jpg [EPOCHS]
"""

import sys

import keras
from keras import layers

import recordsmith
import recordsmith.tf
from recordsmith.tf import Flip, RandomCrop

source, records, new_file = sys.argv[1:4]
epochs = int(sys.argv[4]) if len(sys.argv) > 4 else 30

recordsmith.pack(source, records, size=64, fit="cover", channels=3)
classes = recordsmith.Dataset(records).classes
train = recordsmith.tf.load(
    records, batch_size=16, shuffle=True, augment=[RandomCrop(4), Flip()], normalize="per-image"
)

model = keras.Sequential([keras.Input((64, 64, 3))])
for filters in 16, 32, 64:
    model.add(layers.Conv2D(filters, 3, activation="relu"))
    model.add(layers.MaxPooling2D())
model.add(layers.GlobalMaxPooling2D())
model.add(layers.Dense(len(classes), activation="softmax"))
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=epochs, verbose=2)

# The size and the fit come from the manifest; only load's own options are repeated.
image = recordsmith.tf.load_image(new_file, records, normalize="per-image")
(chances,) = model.predict(image, verbose=0)
print(f"{new_file}: {classes[chances.argmax()]} ({chances.max():.0%})")

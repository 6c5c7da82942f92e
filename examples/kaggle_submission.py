r"""Train on four folds of a competition with two classes, and write its submission file.

recordsmith pack train=train.csv test=test_images/ out/ --size 224 --folds 5 \
    --group-column patient_id --keep-columns age,sex
python examples/kaggle_submission.py out/ submission.csv [EPOCHS]
"""

import csv
import sys
from pathlib import PurePath

import keras
from keras import layers

import recordsmith
import recordsmith.tf

records, submission = sys.argv[1:3]
epochs = int(sys.argv[3]) if len(sys.argv) > 3 else 10

folds, options = ["fold1", "fold2", "fold3", "fold4"], {"batch_size": 32, "normalize": "unit"}
train = recordsmith.tf.load(records, split=folds, shuffle=True, augment="imagenet", **options)
val = recordsmith.tf.load(records, split="fold0", **options)
test = recordsmith.tf.load(records, split="test", features=["source"], **options)
weights = recordsmith.Dataset(records, split=folds).class_weights

model = keras.Sequential()
for filters in 16, 32, 64:
    model.add(layers.Conv2D(filters, 3, strides=2, activation="relu"))
model.add(layers.GlobalMaxPooling2D())
model.add(layers.Dense(1, activation="sigmoid"))
model.compile("adam", "binary_crossentropy", metrics=["auc"])
model.fit(train, validation_data=val, class_weight=weights, epochs=epochs, verbose=2)

with open(submission, "w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(["image_name", "target"])
    for images, _, features in test:
        ids = [PurePath(source.decode()).stem for source in features["source"].numpy()]
        writer.writerows(zip(ids, model.predict_on_batch(images)[:, 0], strict=True))

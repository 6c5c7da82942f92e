"""From class folders to a trained PyTorch model. Needs no TensorFlow.

python examples/train_pytorch.py FOLDER data/photos.tfrecords [EPOCHS]
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

import recordsmith


def main(source, records, epochs=30):
    recordsmith.pack(source, records, size=64, fit="cover", channels=3)
    data = recordsmith.Dataset(records, layout="CHW", normalize=(0.5, 0.5))
    batches = DataLoader(data, batch_size=16, shuffle=True, num_workers=2, persistent_workers=True)

    model = nn.Sequential()
    for before, after in (3, 16), (16, 32), (32, 64):
        model.extend([nn.Conv2d(before, after, 3), nn.ReLU(), nn.MaxPool2d(2)])
    model.extend([nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, len(data.classes))])
    optimizer = torch.optim.Adam(model.parameters())

    for epoch in range(1, int(epochs) + 1):
        right = 0
        for images, labels in batches:
            scores = model(images)
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, labels).backward()
            optimizer.step()
            right += (scores.argmax(1) == labels).sum().item()
        print(f"epoch {epoch}: {right} of {len(data)} right")


if __name__ == "__main__":  # On macOS and Windows, each worker imports this file again.
    main(*sys.argv[1:])

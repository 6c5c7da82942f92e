"""The TFRecord file format. Knows nothing of images."""

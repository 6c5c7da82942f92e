"""Implements the TFRecord file format. This package knows nothing of images."""

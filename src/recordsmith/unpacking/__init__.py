"""Implements `unpack`, which turns records back into image files."""

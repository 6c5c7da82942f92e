"""Reads the lists of --exclude, and finds the images that they name."""

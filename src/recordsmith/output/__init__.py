"""Staging new files, and publishing them as a dataset."""

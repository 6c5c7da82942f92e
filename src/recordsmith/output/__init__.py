"""Stages new files, and publishes them as a dataset."""

"""Implements `diff`, which tells what changed between two datasets."""

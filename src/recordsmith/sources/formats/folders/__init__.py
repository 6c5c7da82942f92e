"""Folders that are named for classes and splits."""

"""Finds pictures that look alike. This package uses only NumPy, and touches no file."""

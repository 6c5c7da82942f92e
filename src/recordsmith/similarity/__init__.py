"""Finds pictures that look alike. Only NumPy: it reads and writes nothing."""

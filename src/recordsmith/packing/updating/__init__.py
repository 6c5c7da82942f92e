"""Packing where there is an earlier dataset: --like, and the guard of --overwrite."""

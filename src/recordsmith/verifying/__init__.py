"""Implements `verify`, which first measures a dataset and then judges it."""

"""Implements `Dataset`, and what both loaders must know of a split."""

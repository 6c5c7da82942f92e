"""Parses text tables and their cells, for the formats and the steps that meet them."""

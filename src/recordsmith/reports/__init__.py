"""Renders results as text, HTML and other formats. Nothing here judges the data."""

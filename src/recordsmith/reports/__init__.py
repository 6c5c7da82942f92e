"""This package renders results as text, HTML and other formats. It measures and judges nothing."""

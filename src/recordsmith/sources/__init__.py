"""The kinds of input. Each lists its images, labels and splits without decoding a pixel."""

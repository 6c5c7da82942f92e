"""Names, finds and reads a dataset's files and its manifest."""

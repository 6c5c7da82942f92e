"""Lists and reads a source's files, whether they are in a folder, a bucket or an archive."""

"""A source's files, wherever they are: in a folder, a bucket or an archive."""

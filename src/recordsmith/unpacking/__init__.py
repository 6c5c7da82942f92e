"""`unpack`: records back to image files."""

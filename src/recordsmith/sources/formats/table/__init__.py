"""Label tables and lists of images, and tables of pixels."""

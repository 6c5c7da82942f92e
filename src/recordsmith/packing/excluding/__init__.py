"""--exclude: reading the lists, and finding the images that they name."""

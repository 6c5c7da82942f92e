"""A dataset's files: their names, the manifest, finding them and reading them."""

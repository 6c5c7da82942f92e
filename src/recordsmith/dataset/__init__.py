"""Our datasets and other people's: records, names, the manifest, finding and reading them."""

"""One module for each format: `claims` says whether a source is in it, and a reader gives rows."""

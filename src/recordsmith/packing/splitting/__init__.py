"""Decides which split each image goes to, for --split, --folds, --take and the groups."""

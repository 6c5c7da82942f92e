"""Which split each image goes to: --split, --folds, --take and the groups."""

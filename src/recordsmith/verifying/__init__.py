"""`verify`: measure, then judge."""

"""File bytes to pixels and back. Knows nothing of records."""

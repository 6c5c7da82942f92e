"""Holds what the workers do: they turn batches of items into records, and those into a shard."""

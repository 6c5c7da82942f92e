"""What the workers do: batches of items become records, and these a staged shard."""

"""`repair`: the intact records of damaged shards."""

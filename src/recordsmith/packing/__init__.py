"""Plan, write, publish."""

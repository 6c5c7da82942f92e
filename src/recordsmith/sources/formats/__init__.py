"""Has a module for each format, whose `claims` detects it and whose reader gives rows."""

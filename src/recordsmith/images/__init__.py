"""Turns file bytes into pixels and back. This package knows nothing of records."""

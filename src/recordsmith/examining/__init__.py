"""Measure, then judge: `inspect` and `verify`."""

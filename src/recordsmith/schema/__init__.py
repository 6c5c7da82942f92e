"""Describes what a record holds, whoever wrote it. This package reads no file."""

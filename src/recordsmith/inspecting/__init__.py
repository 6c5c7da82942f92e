"""Implements `inspect`, which tells what records hold."""

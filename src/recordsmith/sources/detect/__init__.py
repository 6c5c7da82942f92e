"""Holds all the guessing that formats share: what a file is, and what its parts mean."""

"""Implements `repair`, which saves the intact records of damaged shards."""

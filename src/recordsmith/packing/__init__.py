"""Implements `pack`, which plans a dataset, writes its shards, and publishes them."""

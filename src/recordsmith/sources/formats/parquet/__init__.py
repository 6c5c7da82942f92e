"""Parquet files that hold their images."""

"""TFRecords as a source."""

"""What a record holds, whoever wrote it. Reads no file."""

"""All the guessing that several formats share: what a file is, and what its parts mean."""

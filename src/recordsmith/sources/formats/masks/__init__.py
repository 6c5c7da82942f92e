"""Images, and a mask for each."""
